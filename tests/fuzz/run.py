"""`make fuzz`: run.py [CASES [SEED [TARGET...]]]. Each input must give a value or an error of ours, within the caps."""

import json
import random
import re
import resource
import signal
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

from fah_lifecycle.errors import FahError
from tests.fuzz.targets import TARGETS

MEMORY_BYTES = 2**30
CPU_SECONDS = 5  # for one input, of up to LONGEST characters
LONGEST = 200_000
NUMBERS = ["0", "-1", "00", "24", "29", "31", "32", "60", "1e308", "1e-320", "9" * 11, "9" * 400, "9" * 5000]
NUMBERS += ["0001", "9999", "nan", "inf", "1_0", "\u00b2", "\u0663", "1.", ".5", "1,000", "0x10"]
WORDS = [*"\0\n\r\t :,;.-+/\\'\"[]{}()#&*!|<>=%@$~?", "\r\n", "\u00a0", "\u2013", "\ufeff", "\u0130", "\U0001f600"]
WORDS += [
    " to ",
    "am",
    "Z",
    "+23:59",
    "Feb 29",
    "sunrise",
    "null",
    "<<: ",
    "!!set ",
    "- ",
    "? ",
    "---\n",
    "\\ud800",
    "../",
]
VALUES = [None, True, "", "x" * 999, "\ud800", [], {}, [[]], [None], {"": None}, 0, -1, -2, 1e308, 1e-320, 10**30, 9e9]
VALUES += [float("nan"), float("inf"), "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1970-01-01", "ASSIGN"]


class Hang(BaseException):
    pass


def _hang(*_):
    raise Hang(f"over {CPU_SECONDS} s")


def _change_json(dice, text):
    root = [json.loads(text)]
    places = [(root, 0)]
    for parent, key in places:
        child = parent[key]
        places += [
            (child, k)
            for k in (range(len(child)) if isinstance(child, list) else child if isinstance(child, dict) else ())
        ]
    parent, key = dice.choice(places)
    if parent is not root and dice.random() < 0.2:
        del parent[key]
    else:
        other, place = dice.choice(places)
        parent[key] = json.loads(json.dumps(other[place])) if dice.random() < 0.2 else dice.choice(VALUES)
    return json.dumps(root[0])


def mutate(dice, text, samples):
    if len(text) < 20_000 and dice.random() < 0.7:
        with suppress(ValueError, RecursionError):
            return _change_json(dice, text)
    start = dice.randint(0, len(text))
    end = min(start + dice.choice((0, 1, 1, 2, 5, 30)), len(text))
    roll, donor = dice.random(), dice.choice(samples)
    if roll < 0.35 and (numbers := list(re.finditer(r"[0-9]+", text[:5000]))):
        (start, end), new = dice.choice(numbers).span(), dice.choice([*NUMBERS, str(dice.randint(0, 99))])
    elif roll < 0.5:  # runs are what patterns choke on
        new = (text[start:end] or dice.choice(WORDS)) * dice.choice((2, 10, 40, 90, 3000, 50_000))
    elif roll < 0.65:
        new = donor[dice.randint(0, len(donor)) :][: dice.choice((3, 10, 60))]
    else:
        new = dice.choice(["", *WORDS])
    return (text[:start] + new[:LONGEST] + text[end:])[: 2 * LONGEST]


def fuzz(cases, seed, name):
    """Returns how many inputs were taken, and one finding for each place that failed."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _hang)
    (parse, samples), dice, taken, findings = TARGETS[name], random.Random(f"{seed} {name}"), 0, {}
    for sample in samples:
        parse(sample)
    for _ in range(cases):
        text = dice.choice(samples)
        for _ in range(dice.choice((1, 1, 2, 4))):
            text = mutate(dice, text, samples)[:LONGEST]
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            parse(text)
            taken += 1
        except FahError:
            pass
        except (Exception, Hang) as error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "fah_lifecycle" in frame.filename]
            place = f"{ours[-1].filename.rpartition('fah_lifecycle/')[2]}:{ours[-1].lineno}" if ours else "its result"
            short = re.sub(r"(?s)(.{1,30}?)\1{9,}", r"\1\1...", text[:6000])[:400]
            findings.setdefault(place, f"{name}: {error!r:.150} at {place}, for {short!r}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return taken, list(findings.values())


def main(cases="5000", seed="1", *names):
    names, is_clean = names or list(TARGETS), True
    with ProcessPoolExecutor() as pool:
        for name, (taken, findings) in zip(names, pool.map(partial(fuzz, int(cases), seed), names), strict=True):
            print(f"{name}: {taken} of {cases} were taken", *findings, sep="\n  ", flush=True)
            is_clean &= not findings
    sys.exit(not is_clean)


if __name__ == "__main__":
    main(*sys.argv[1:])
