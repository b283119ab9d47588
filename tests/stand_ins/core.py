"""core.py PLAN -dir UNIT: a stand-in FahCore, which does as its JSON plan says and exits 102 on a signal.

name, threads, mib    what it looks like
leak                  MiB a second, up to 3 GiB
spike                 [after seconds, for seconds, threads]
percent_seconds       how fast it reports progress, until stall_at percent
unit_seconds          instead, it folds a unit from its last checkpoint, one each checkpoint_percent, and exits 100
openmm                instead of all that, a real CPU context; a number is a thread pool that ignores the cap
"""

import json
import os
import signal
import struct
import sys
import threading
import time
from pathlib import Path

plan = json.loads(sys.argv[1])
unit = Path(sys.argv[sys.argv.index("-dir") + 1])
stop_signals = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_SETMASK, stop_signals)
parent = os.getppid()


def add_threads(count, seconds=None):
    for _ in range(count):
        threading.Thread(target=threading.Event().wait, args=(seconds,), daemon=True).start()


def openmm_context(pool):
    sys.path.append("/opt/openmm")
    import openmm

    system, force = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors((4, 0, 0), (0, 4, 0), (0, 0, 4))
    force.setNonbondedMethod(force.PME)
    positions = [(0.4 * (n % 10), 0.4 * (n // 10 % 10), 0.4 * (n // 100)) for n in range(1000)]
    for n in range(len(positions)):
        system.addParticle(18)
        force.addParticle(0.1 * (-1) ** n, 0.3, 0.5)
    system.addForce(force)
    properties = {} if pool is True else {"Threads": str(pool)}
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatform("CPU"), properties)
    context.setPositions(positions)
    context.getIntegrator().step(2)
    return context


held = [b"\1" * (plan.get("mib", 0) << 20)]
if "openmm" in plan:
    held.append(openmm_context(plan["openmm"]))
else:
    add_threads(plan.get("threads", 24) - 1)
Path("/proc/self/comm").write_text(plan.get("name", "FahCore_27"))


def log(line):
    with (unit / "logfile_01.txt").open("a") as file:
        print(line, file=file)


def report(done, total):
    (unit / "wuinfo.new").write_bytes(bytes(84) + struct.pack("<II", total, done))
    (unit / "wuinfo.new").replace(unit / "wuinfo_01.dat")


checkpoint, interval = unit / "checkpoint", 10 * plan.get("checkpoint_percent", 5)
resumed = saved = int(checkpoint.read_text()) if checkpoint.exists() else 0
if "unit_seconds" in plan:
    log(f"Checkpoint write interval: {interval} steps ({interval // 10}%) [{1000 // interval} total]")
    log(f"Completed {saved} out of 1000 steps ({saved // 10}%)")

began, spike, leaked = time.monotonic(), plan.get("spike"), 0
while os.getppid() == parent and not signal.sigtimedwait(stop_signals, 0.1):
    age = time.monotonic() - began
    if (due := min(int(age * plan.get("leak", 0)), 3072)) > leaked:
        held.append(b"\1" * ((due - leaked) << 20))
        leaked = due
    if spike and age > spike[0]:
        (unit / "spiked").write_text(str(time.time()))
        add_threads(spike[2], spike[1])
        spike = None
    if "percent_seconds" in plan:
        report(min(int(age / plan["percent_seconds"]), plan.get("stall_at", 99)), 100)
    elif "unit_seconds" in plan:
        # A test ends a unit early by creating this file.
        step = 1000 if (unit / "hurry").exists() else min(resumed + int(1000 * age / plan["unit_seconds"]), 1000)
        report(step, 1000)
        if step == 1000:
            os._exit(100)
        if step // interval * interval > saved:
            checkpoint.write_text(str(saved := step // interval * interval))
            log(f"Checkpoint completed at step {saved}")
os._exit(102)
