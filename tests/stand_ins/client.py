"""client.py DIR: a stand-in for fah-client's handling of its cores.

It runs one core for each entry of DIR/cores.json, which it rereads at each launch, launches again any that
exits 102, and passes a SIGTERM on as one SIGINT each. What happens goes to DIR/history.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

home = Path(sys.argv[1])
cores = {}
signals = {signal.SIGTERM, signal.SIGCHLD}


def note(text):
    with (home / "history").open("a") as history:
        print(text, file=history)


def planned():
    return json.loads((home / "cores.json").read_text())


def launch(number):
    plan = planned()[number]
    (home / "work" / f"unit{number}").mkdir(parents=True, exist_ok=True)
    core = Path(__file__).with_name("core.py").absolute()
    argv = [sys.executable, core, json.dumps(plan), "-dir", f"unit{number}", *plan.get("args", [])]
    cores[number] = subprocess.Popen(argv, cwd=home / "work", env=os.environ | plan.get("env", {}), process_group=0)


Path("/proc/self/comm").write_text("fah-client")
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
note("client started")
for number in range(len(planned())):
    launch(number)
while signal.sigwait(signals) == signal.SIGCHLD:
    for number, core in list(cores.items()):
        if (code := core.poll()) is not None:
            note(f"core {number} exited {code}")
            launch(number) if code == 102 else cores.pop(number)
for core in cores.values():
    core.send_signal(signal.SIGINT)
for number, core in cores.items():
    note(f"core {number} exited {core.wait()}")
note("client stopped")
