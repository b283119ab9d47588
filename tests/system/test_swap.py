"""The client's API through Docker's published port, and a change of cards."""

import json

from tests.system.hosts import DATA
from tests.system.test_power import settled
from tests.waiting import eventually, stays

A, B, C = "gpu:01:00:00", "gpu:02:00:00", "gpu:193:00:00"


def test_wake_leaves_a_working_timer_with_or_without_an_alarm_clock(host):
    host.closed_window(schedule="wake: yes")
    host.sh("fah install")
    assert host.unit("fah-start.timer") == "active"
    is_warned = any("no clock that can wake it" in warning for warning in host.status()["warnings"])
    assert (host.unit("fah-start.timer", "WakeSystem") == "yes") != is_warned


def test_a_whole_swap_with_a_power_off_in_the_middle(host):
    host.use_v8_client({A: "a", B: "b"})
    host.open_window(schedule="stop_at: checkpoint\n  finish: auto")
    host.sh("fah install; fah-start --wait")
    units = eventually(lambda: (units := host.status("member")["units"]) and all(u["core"] for u in units) and units)
    assert [(unit["gpus"], unit["core"]["threads"]) for unit in units] == [([A], 24), ([B], 24)]

    host.background("exec fah swap begin")
    eventually(lambda: host.status()["swap"] == "draining")
    host.down()  # in mid-drain, so that from here on the daemon does it
    host.up()
    eventually(lambda: host.history().count("client started") == 2 and len(host.status()["cores"]) == 2)
    host.sh(f"for unit in {DATA}/work/*; do touch $unit/hurry; done")
    eventually(lambda: host.status()["swap"] == "ready" and not host.running())

    host.set_world(gpus={A: "a", C: "new"})
    host.cut()
    host.up()
    assert settled(host)["cause"] == "swap"
    host.sh("systemctl start fah-start.service")
    stays(lambda: not host.running(), 2)

    report = json.loads(host.sh("fah swap end --json", "member"))
    assert (report["came"], report["went"], report["problems"]) == ([f"{C} (Stand-in)"], [f"{B} (Stand-in)"], [])
    status = eventually(lambda: (status := host.status())["swap"] is None and status)
    assert [(unit["gpus"], unit["running"]) for unit in status["units"]] == [([A], True), ([C], True)]
    assert [warning for warning in status["warnings"] if "the pull of" not in warning] == []
    results = sorted(line for line in host.history() if not line.startswith(("client", "assigned")))
    assert results == [f"credited {A}", f"credited {B}"]
