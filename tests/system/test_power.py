"""Reboots, power cuts, suspend, and stops that take their time."""

import pytest

from tests.system.hosts import COMPOSE, DATA, FLEET_COMPOSE
from tests.waiting import eventually, stays


def settled(host):
    """The status once a reconcile has run in this boot."""
    boot = host.sh("cat /proc/sys/kernel/random/boot_id")
    eventually(lambda: boot in host.run("cat /var/lib/fah-lifecycle/state.json").stdout)
    return host.status()


@pytest.mark.parametrize("keeper", ["daemon", "timers"])
@pytest.mark.parametrize("outage", ["down", "cut"])
def test_boot_resumes_inside_the_window_but_not_outside_it_or_on_hold(host, outage, keeper):
    def reboot():
        getattr(host, outage)()
        host.up()

    host.open_window()
    host.sh("fah install")
    if keeper == "timers":
        host.daemon_off()
    host.sh("fah-start")
    eventually(host.events)
    reboot()
    eventually(lambda: len(host.events("start")) == 2)
    assert host.status()["cause"] == "schedule"
    assert len(host.events("exit")) == (outage == "down")

    host.sh("fah-stop --hold")
    reboot()
    assert settled(host)["cause"] == "hold"
    stays(lambda: not host.running(), 2)

    host.sh("fah-start; systemctl stop fah-runaway")
    host.closed_window()
    assert host.running()
    reboot()
    assert settled(host)["cause"] == "schedule"
    stays(lambda: not host.running(), 2)


def test_on_boot_wait(host):
    host.open_window(schedule="on_boot: wait")
    host.sh("fah install")
    eventually(host.running)
    host.down()
    host.up()
    assert settled(host)["cause"] == "reboot"
    assert not host.running()
    host.sh("fah-start")
    assert host.running()


def test_a_restart_policy_earns_no_forced_run(host):
    host.write(COMPOSE, FLEET_COMPOSE.replace("restart: no", "restart: always"))
    host.closed_window()
    host.sh("fah install; fah-start --force; fah-stop")
    host.cut()
    host.up()
    eventually(lambda: len(host.events("exit")) == 2)
    host.sh("systemctl restart docker")
    eventually(lambda: len(host.events("exit")) == 3)
    assert not host.status()["wanted"]


@pytest.mark.parametrize("how", ["fah-stop", "shutdown"])
def test_a_container_that_needs_75_seconds_gets_them(host, how):
    # Docker's own default of 10 s must not apply either.
    host.write(COMPOSE, FLEET_COMPOSE.replace("    stop_grace_period: 90s\n", ""))
    host.open_window()
    host.sh(f"echo 75 >{DATA}/stop_seconds; fah install; fah-start")
    eventually(host.events)
    if how == "shutdown":
        host.down()
        host.up()
    else:
        host.sh("fah-stop")
        assert host.inspect(".State.ExitCode") == "0"
    _, term, done, *_ = host.events()
    assert (term.what, done.what) == ("term", "exit")
    assert done.time - term.time >= 75
    assert "killed" not in str(host.status()["warnings"])


def test_one_that_outlasts_its_grace_is_killed_and_that_is_recorded(host):
    host.open_window()
    host.sh(f"echo 999 >{DATA}/stop_seconds; fah-start")
    eventually(host.events)
    host.sh("fah-stop")
    assert host.inspect(".State.ExitCode") == "137"
    assert "outlasted its 1m30s of grace" in " ".join(host.status()["warnings"])


@pytest.mark.parametrize("keeper", ["daemon", "timers"])
def test_suspend_stops_first_and_resume_folds_again(host, keeper):
    # The test host cannot sleep, so a unit that waits takes the place of the one that suspends.
    host.write(
        "/etc/systemd/system/nap.service",
        "[Unit]\nRequires=sleep.target\nAfter=sleep.target\n[Service]\nType=oneshot\n"
        f"ExecStart=/bin/sh -c 'sleep 3; cp {DATA}/events /run/asleep'\n",
    )
    host.open_window()
    host.sh("fah install; fah-start")
    if keeper == "timers":
        host.daemon_off()
    eventually(host.events)
    host.sh("systemctl start nap")
    assert host.sh("cut -d ' ' -f 1 /run/asleep").split() == ["start", "term", "exit"]
    eventually(host.running)
    assert host.status()["cause"] == "schedule"
