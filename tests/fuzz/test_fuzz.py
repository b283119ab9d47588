"""A slice of `make fuzz`."""

import subprocess
import sys

import pytest

from tests.support import FIXTURES


def run(script):
    return subprocess.run([sys.executable, "-c", script], cwd=FIXTURES.parents[1], capture_output=True, text=True)


@pytest.mark.slow
def test_every_parser_gives_a_value_or_our_own_error():
    done = run("from tests.fuzz.run import main; main(100)")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("parser", "found"),
    [
        ("int", "ValueError"),
        ("lambda t: re.match('(1*)*x', t)", "Hang"),
        ("lambda t: bytes(len(t) << 28)", "MemoryError"),
    ],
)
def test_it_finds_a_crash_a_hang_and_a_glutton(parser, found):
    setup = f"import re; from tests.fuzz import run; run.CPU_SECONDS = 0.1; run.TARGETS['bad'] = ({parser}, ['1'])"
    assert found in run(f"{setup}; print(run.fuzz(100, 1, 'bad'))").stdout
