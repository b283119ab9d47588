"""Each fault has its own cause and cure, and none keeps a stop from working."""

import json

import pytest

from tests.system.hosts import COMPOSE, CONFIG, DATA, FLEET_COMPOSE, IMAGE, STATE
from tests.waiting import eventually, stays


def error_of(done):
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    (line,) = (line for line in done.stderr.splitlines() if line.startswith("error: "))
    assert done.stderr.endswith(line + "\n")
    return line


def test_causes_and_cures(host):
    host.open_window()
    assert "usermod -aG docker" in error_of(host.run("fah-start", user="outsider"))

    plugin = host.sh("ls /usr/lib*/docker/cli-plugins/docker-compose")
    host.sh(f"mv {plugin} /root")
    assert "Docker has no compose plugin. Install" in error_of(host.run("fah-start"))
    host.sh(f"mv /root/docker-compose {plugin}")

    host.write(COMPOSE, FLEET_COMPOSE.replace("s3cret-fleet-token", "s3cret${fleet-token"))
    assert "s3cret" not in error_of(host.run("fah-start")) + host.sh(f"fah status; cat {STATE}/*.json")
    host.write(COMPOSE, FLEET_COMPOSE)

    host.sh("rm /usr/bin/nvidia-container-runtime-hook; systemctl restart docker")
    assert "no NVIDIA runtime" in error_of(host.run("fah-start"))
    assert host.status()["cause"] == "retry"

    host.sh("systemctl stop docker.socket docker.service")
    assert "systemctl start docker" in error_of(host.run("fah-start"))
    assert "Docker is not running" in error_of(host.run("fah-stop"))
    status = host.status()
    assert (status["running"], status["cause"]) == (None, "manual_stop")


@pytest.mark.parametrize(
    "damage",
    [
        [
            f"echo '[' >{CONFIG}",
            f"rm {CONFIG}",
            f"rm -r {CONFIG} {STATE}",
            f"echo '[' >{COMPOSE}",
        ],
        [
            f"rm -r {COMPOSE} {STATE}",
            f"for file in {STATE}/*; do echo garbage >$file; done",
            "systemctl kill -s STOP dbus",
            "systemctl stop dbus.socket dbus",
        ],
    ],
    ids=["config", "host"],
)
def test_a_stop_always_works(host, damage):
    for count, script in enumerate(damage, 1):
        host.open_window()
        host.write(COMPOSE, FLEET_COMPOSE)
        host.sh("fah-start")
        eventually(lambda count=count: len(host.events("start")) == count)
        host.sh(script)
        host.sh("fah-stop")
        assert not host.running(), script
        host.run("pkill -CONT dbus-daemon")  # Docker itself needs the bus for the next start


def test_with_no_usable_config_a_timer_stops_and_never_starts(host):
    host.compose("up -d --pull never")
    eventually(host.events)
    for _ in range(2):
        assert host.run("fah-start --scheduled").returncode == 2
        assert not host.running()


def test_a_broken_compose_file_does_not_cost_the_night(host):
    host.open_window()
    host.sh(f"fah-start; fah-stop; echo '[' >{COMPOSE}")
    assert "folding in the container as it was" in host.run("fah-start").stderr
    assert host.running()


def test_a_hold_is_kept_on_a_full_disk(host):
    host.open_window()
    host.sh(f"mkdir {STATE}; mount -t tmpfs -o size=256k tmpfs {STATE}; fah install; fah-start")
    assert "No space left" in host.run(f"cat /dev/zero >{STATE}/filler").stderr
    host.sh("fah-stop --hold; systemctl restart fah-runaway")
    stays(lambda: not host.running(), 2)
    assert host.status()["cause"] == "hold"
    host.sh("fah-start")
    assert host.running()


def test_a_container_that_dies_at_once_is_not_restarted_without_end(host):
    host.open_window()
    host.sh(f"touch {DATA}/crash; fah install")
    eventually(lambda: len(host.events("start")) == 3)
    eventually(lambda: len(json.loads(host.sh(f"cat {STATE}/state.json"))["retries"]["restarts"]) == 3)
    assert host.status()["reason"] == "waiting to try again: the container exited with code 7"
    stays(lambda: len(host.events("start")) == 3, 3)


def test_a_compose_file_that_is_not_there_yet_spends_no_budget(host):
    host.open_window()
    host.sh(f"rm {COMPOSE}")
    assert "there is no compose file" in host.run("fah install").stderr
    eventually(lambda: host.status()["cause"] == "retry")
    assert json.loads(host.sh(f"cat {STATE}/state.json"))["retries"]["failed_starts"] == 0
    host.write(COMPOSE, FLEET_COMPOSE)
    eventually(host.running)


def test_a_port_that_docker_leaks_in_a_power_cut_is_freed_unless_that_would_touch_other_containers(host):
    host.open_window()
    host.compose("create --pull never")

    def cut_in_mid_start():
        host.background("docker start foldingathome")
        host.run("timeout 10 sh -c 'until pgrep docker-proxy; do :; done'; systemctl kill -s STOP docker")
        host.cut()
        host.up()
        return "already allocated" in host.run("docker start foldingathome && docker stop foldingathome").stderr

    eventually(cut_in_mid_start, 120)
    host.sh(f"docker run -d --name other {IMAGE} sleep 999")
    assert "sudo systemctl restart docker" in error_of(host.run("fah-start"))
    host.sh("docker update --restart always other; docker stop -t 0 other")
    assert "sudo systemctl restart docker" in error_of(host.run("fah-start"))
    host.sh("docker rm other")
    assert "restarted Docker" in host.run("fah-start").stderr
    assert host.running()


def test_a_hold_outlasts_the_daemon_on_a_disk_that_takes_no_writes(host):
    host.open_window()
    host.sh(f"mkdir {STATE}; mount -t tmpfs tmpfs {STATE}; fah install; fah-start; systemctl stop fah-runaway")
    host.sh(f"mount -o remount,ro {STATE}")
    assert "will not outlast a reboot" in host.run("fah-stop --hold").stderr
    host.sh("systemctl start fah-runaway fah-start")
    stays(lambda: not host.running(), 2)
    host.sh(f"mount -o remount,rw {STATE}; systemctl restart fah-runaway")
    eventually(lambda: json.loads(host.sh(f"cat {STATE}/state.json"))["hold"])
    eventually(lambda: not host.sh("ls /run/fah-lifecycle"))


def test_a_suspend_does_not_undo_a_slow_stop_by_hand(host):
    host.open_window()
    host.sh(f"echo 6 >{DATA}/stop_seconds; fah-start")
    eventually(host.events)
    host.background("docker stop foldingathome")
    eventually(lambda: host.events("term"))
    host.sh("fah host suspend; fah host resume; fah-start --scheduled")
    assert (host.running(), host.status()["cause"]) == (False, "manual_stop")


def test_glibs_connection_holds_nothing_of_python(host):
    """If it does, about one command in a hundred on a loaded host ends in a segfault."""
    script = "from fah_lifecycle.host.bus import _connect; print(vars(_connect()._bus.con))"
    assert host.sh("/opt/venv/bin/python", stdin=script) == "{}"
