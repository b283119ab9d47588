"""The product on a simulated host.

Real: the daemon's tick, the watchdog, the reconciler, the observer, the Compose adapter, the store's revisions, the
commands, and all policy. Simulated: the calls that leave the process. The daemon's chores are left out.
"""

from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from fah_lifecycle.config.load import parse_config
from fah_lifecycle.control import commands, daemon, driver, guard, observer, oneshots, reconcile, store
from fah_lifecycle.errors import HostError
from fah_lifecycle.host import compose, compose_file, procs
from fah_lifecycle.policy import orders
from fah_lifecycle.policy.memory import Memory
from fah_lifecycle.policy.sample import Details, Gpu, GpuReading, HostSize, Process, Traits
from tests.soak.docker import CORE_BYTES, FREE_BYTES, GIB, SERVICE
from tests.soak.oracle import FIRST, HOUR

TRAITS, CARD = Traits(is_known=True, cap=4), GpuReading((Gpu(0, "GPU-0", temperature=60),))


def nothing(*_, **__):
    return None


@cache
def config_of(text):
    return parse_config(text, Path("/simulated/config.yaml"), FIRST)


class Ours:
    def __init__(self, world):
        self.world, self.kernel, self.docker, self.oracle = world, world.kernel, world.docker, world.oracle
        self.timers_config = self.oracle.config
        self.saved = self.spare = None  # what is on the disk, and in /run
        self._daemon = self._loop = None
        self._changed_at = self._backstop_turn = 0
        self.kernel.on_exit = self._on_exit
        self.source = SimpleNamespace(
            current=lambda **_: config_of(self.oracle.config), keep_copy=nothing, warnings=list, problem=None
        )
        self._patches = ExitStack()
        for target, values in self._seams().items():
            self._patches.enter_context(patch.multiple(target, **values))

    def close(self):
        self.kernel.on_exit = nothing
        for process in list(self.kernel.processes.values()):
            process.is_alive = False
        self._patches.close()

    def _seams(self):
        world, kernel, docker, ours = self.world, self.kernel, self.docker, self
        time = SimpleNamespace(time=world.wall, monotonic=lambda: kernel.now, sleep=lambda s: kernel.sleep(max(s, 1)))
        systemd = SimpleNamespace(
            boot_finished_at=lambda: world.boot_finished_at,
            shutdown_began_at=lambda: world.shutdown_at,
            is_shutting_down=lambda: bool(world.shutdown_at),
        )
        service = SimpleNamespace(
            was_stopped=bool, last_went_down_at=lambda: docker.down_at, ready_at=docker.started_at
        )
        file = SimpleNamespace(
            last_good=lambda: SERVICE, read=lambda: SERVICE, read_ahead=nothing, create=docker.create
        )
        idle = SimpleNamespace(fault="")

        class Worker:
            def submit(self, call):
                def work():
                    try:
                        future.set_result(call())
                    except HostError as error:
                        future.set_exception(error)

                future = Future()
                kernel.thread(kernel.me, work)
                return future

        class Probes:
            """They answer at once or never, so they need no thread."""

            def __init__(self, *_):
                self.read_gpus = lambda: (CARD, False)
                self.read_cores = lambda cores: Details({(core.pid, core.started): TRAITS for core in cores})

            def submit(self, call):
                future = Future()
                if "hung_probes" not in world.lasting or call.__code__ is not Probes().read_gpus.__code__:
                    future.set_result(call())
                return future

        def read_once():
            is_hung = "hung_probes" in world.lasting
            kernel.sleep(20 if is_hung else 0.3)
            return GpuReading(problem="NVML did not answer") if is_hung else CARD

        def process(pid):
            if pid == docker.pid:
                return Process(pid, "FahCore_27", 0, 1, 24, docker.rss_bytes())
            return Process(pid, "fah", 0, 1, 1, 0) if pid in kernel.processes else None

        def read(self, path):
            return ours.spare if path is store.SPARE else ours.saved, False

        def write(self, memory):
            if "no_writes" in world.lasting:
                raise OSError(28, "No space left on device")
            ours._recording(memory)
            ours.saved = memory

        def write_spare(self, memory):
            kernel.me.has_unsaved = True
            ours._recording(memory)
            ours.spare = memory
            return True

        @contextmanager
        def locked(self, *, writing):
            world.step()
            yield

        return {
            procs: {
                "boot_id": lambda: str(world.boot),
                "seconds_since_boot": lambda: kernel.now - world.booted_at,
                "process": process,
                "family": lambda pid, _=None: [found] if pid and (found := process(pid)) else [],
                "available_bytes": lambda: FREE_BYTES + (CORE_BYTES - docker.rss_bytes() if docker.pid else CORE_BYTES),
                "host_size": lambda: HostSize(32, 32 * GIB),
                "cgroup_named": nothing,
                "read": lambda path: b"",
            },
            store.Store: {
                "_read": read,
                "_write": write,
                "_write_spare": write_spare,
                "_has_spare": lambda _: bool(ours.spare),
                "_drop_spare": lambda _: setattr(ours, "spare", None),
                "_locked": locked,
                "warnings": lambda _: [],
                "stamp": lambda _: (ours.spare or ours.saved or Memory()).revision,
                "has_daemon": lambda _: bool(ours._daemon),
            },
            store: {"os": SimpleNamespace(geteuid=int)},
            reconcile: {"time": time, "os": SimpleNamespace(getpid=lambda: kernel.me.pid)},
            observer: {"time": time, "has_systemd": lambda: True, "Systemd": lambda: systemd},
            oneshots: {"has_systemd": bool},
            commands: {"time": time},
            driver: {"time": time, "nvml": SimpleNamespace(is_driver_installed=lambda: True, read_once=read_once)},
            compose: {
                "time": time,
                "Engine": lambda *_: docker,
                "DockerService": lambda *_: service,
                "MachineId": lambda *_: SimpleNamespace(save=nothing, restore=lambda _: []),
                "files": SimpleNamespace(keep=nothing),
            },
            compose_file: {"ComposeFile": lambda *_, **__: file},
            guard: {"Worker": Probes, "Probes": Probes},
            daemon: {
                "time": time,
                "Worker": Worker,
                "os": SimpleNamespace(
                    pipe2=lambda _: (0, 0), O_NONBLOCK=0, O_CLOEXEC=0, write=lambda *_: ours._tick_in(0)
                ),
                "heap": SimpleNamespace(trim=nothing),
                "Notifier": lambda: SimpleNamespace(send=nothing, ping_seconds=30),
                "Chores": lambda *_: SimpleNamespace(tick=nothing, **dict.fromkeys(daemon.TOLD_OF, idle)),
            },
        }

    def _reconciler(self, **options):
        return reconcile.Reconciler(self.source, self.world.wall, **options)

    def _recording(self, memory):
        before = self.spare or self.saved or Memory()
        for event in memory.events if memory.events is not before.events else ():
            if event not in before.events:
                self.oracle.note(f"  {self.kernel.me.name} records {event.kind}: {event.reason}")
        if bool(memory.hold) != bool(before.hold):
            self._hold_changed(memory.hold)
        self._tick_in(1)

    def _hold_changed(self, hold):
        self.oracle.hold_is_now(bool(hold))
        if hold and hold.why:
            self.oracle.counts["holds"] += 1

            def come_and_look():
                self.kernel.sleep(8 * HOUR)
                if (self.spare or self.saved).hold == hold:
                    self.world.type("start")

            self.kernel.spawn("owner", come_and_look, is_outside=True)

    # The daemon ticks each second. Only the ticks that can see something new are run.

    def _tick_in(self, seconds):
        if self._daemon:
            self.kernel.wake(self._loop, seconds)

    def notice(self):
        """The next tick may see this, and the next poll will."""
        self._changed_at = self.kernel.now
        self._tick_in(1)

    def notice_end(self, how):
        self.notice()

    def _run_daemon(self):
        real, reconciler, kernel = (
            daemon.Daemon(self.source, self.world.wall),
            self._reconciler(polling=True),
            self.kernel,
        )
        real._chores = daemon.Chores()
        while True:
            real._tick(reconciler)
            latest, waits = real.latest, []
            if self.docker.leak:
                waits.append(3)
            if not real._reconciling:
                if not latest or real._poll_at - daemon.POLL_SECONDS <= self._changed_at or latest.memory.leaving:
                    waits.append(max(real._poll_at - kernel.now, 0) + 1e-3)
                if latest and latest.decision.until:
                    waits.append(max(latest.decision.until - self.world.wall(), 0) + 1e-3)
            kernel.sleep(min(waits, default=None))

    def start_daemon(self):
        world = self.world
        if not self._daemon and world.boot_finished_at and not world.shutdown_at and "daemon_down" not in world.lasting:
            self._daemon, self.oracle.is_daemon_up = self.kernel.spawn("daemon", self._run_daemon), True
            (self._loop,) = self._daemon.threads

    def kill_daemon(self):
        if self._daemon:
            self.kernel.kill(self._daemon)

    def _on_exit(self, process):
        if not process.is_done:
            self.oracle.keeper_died()
            self.notice()
        if process is self._daemon:
            self._daemon, self.oracle.is_daemon_up = None, False
            self.kernel.after(2, self.start_daemon)
            self._backstop(self.world.luck.uniform(0, 300))

    # The units.

    def _run(self, name, call, **options):
        def main():
            reconciler = self._reconciler(**options)
            with suppress(HostError):
                call(reconciler)

        return self.kernel.spawn(name, main)

    def timer(self, is_opening=None):
        if self.world.boot_finished_at and not self.world.shutdown_at:
            self.oracle.timer_ran()
            self._run("timer", lambda reconciler: commands.carry_out(reconciler, None))

    def _backstop(self, seconds):
        """fah-reconcile.timer."""
        self._backstop_turn = turn = self._backstop_turn + 1

        def fire():
            if turn == self._backstop_turn and not self._daemon:
                self.timer()
                self._backstop(300)

        self.kernel.after(seconds, fire)

    def clock_changed(self):
        self.notice()
        self._backstop(0)

    def boot(self):
        if self.spare:  # and with it what was spent of the budgets, and any hold that followed
            self.spare = None
            self.oracle.forgive()
        self._run("resume", commands.come_back, polling=True)
        self.start_daemon()
        self._backstop(1)

    def leave(self, to):
        if to == "shutdown":
            self.kill_daemon()
        return self._run(to, lambda reconciler: commands.leave(reconciler, to), polling=True)

    def resume(self):
        self._run("resume", commands.come_back, polling=True)

    def command(self, verb, seconds):
        until = seconds and self.world.wall() + seconds
        order = {"start": orders.order_start, "stop": orders.order_stop}.get(verb)
        amend = (lambda memory, now: order(memory, now, until)) if order else orders.order_hold
        return self._run("command", lambda reconciler: commands.carry_out(reconciler, amend))

    def started_by_hand(self):
        """Nobody tells us."""

    def reconfigure(self, rewrites_timers):
        self.timers_config = self.oracle.config if rewrites_timers else self.timers_config
        self.notice()
