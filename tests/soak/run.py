"""`make soak`: run.py [HOST_YEARS [FIRST_SEED [HARSHNESS]]]. Exits 1 if the oracle objects to our design."""

import logging
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool
from typing import NamedTuple

from tests.soak.oracle import HOUR
from tests.soak.ours import Ours
from tests.soak.reference import Reference
from tests.soak.world import YEAR, World

LEAST_USED = 0.999


class Outcome(NamedTuple):
    seconds: Counter
    counts: Counter
    injected: Counter
    violations: list

    @property
    def used(self):
        return self.seconds["used"] / self.seconds["cheap"]

    @property
    def objections(self):
        return self.violations + [f"only {self.used:.3%} of the cheap time was used"] * (self.used < LEAST_USED)


def one_host(design, seed, seconds=YEAR, harshness=1):
    logging.disable()
    try:
        world = World(design, seed, harshness).live(seconds)
    finally:
        logging.disable(logging.NOTSET)
    oracle = world.oracle
    return Outcome(
        oracle.seconds, oracle.counts, world.injected, [f"seed {seed}: {text}" for text in oracle.violations]
    )


def add_up(outcomes):
    seconds, counts, injected, violations = zip(*outcomes, strict=True)
    return Outcome(
        *(sum(each, Counter()) for each in (seconds, counts, injected)), [text for each in violations for text in each]
    )


def main(years=1000, first_seed=0, harshness=1):
    began, seeds = time.monotonic(), range(first_seed, first_seed + years)
    with Pool(maxtasksperchild=20) as pool:  # ProcessPoolExecutor hangs when it should replace a worker
        for design in (Reference, Ours):
            hosts = []
            for outcome in pool.imap(partial(one_host, design, harshness=harshness), seeds):
                hosts.append(outcome)
                if len(hosts) % 100 == 0:
                    print(f"{design.__name__}: {len(hosts)} of {years}", file=sys.stderr)
            total, worst = add_up(hosts), min(seeds, key=lambda seed: hosts[seed - first_seed].used)
            print(f"{design.__name__}, in each of {years} host-years:")
            print(f"  cheap time used: {total.used:.3%}; at worst {hosts[worst - first_seed].used:.3%} (seed {worst})")
            print(f"  hosts under {LEAST_USED:.1%}: {sum(host.used < LEAST_USED for host in hosts)}")
            print(f"  cheap hours missed: {(total.seconds['cheap'] - total.seconds['used']) / years / HOUR:.2f}")
            print(f"    of those, on hold after a spent budget: {total.seconds['held'] / years / HOUR:.2f}")
            print(f"  dear hours run past the grace: {total.seconds['dear'] / years / HOUR:.2f}")
            for title, counts in (("runs ended", total.counts), ("faults", total.injected)):
                print(
                    f"  {title}:",
                    ", ".join(f"{name} {count / years:.3g}" for name, count in sorted(counts.items())),
                    flush=True,
                )
    print(*total.objections, f"{len(total.objections)} objections, in {time.monotonic() - began:.0f} s", sep="\n")
    sys.exit(bool(total.objections))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
