"""Pulls that fail, stall and succeed."""

import pytest

from tests.system.hosts import COMPOSE, FLEET_COMPOSE, IMAGE
from tests.waiting import eventually

LOCAL = "127.0.0.1:5000/fah:latest"

# Passes a registry's answers on at about 2 MB/s.
SLOW_PROXY = """
import socket, threading, time
def pump(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
        time.sleep(0.03)
    sink.close()
server = socket.create_server(("127.0.0.1", 5001))
while True:
    near, far = server.accept()[0], socket.create_connection(("127.0.0.1", 5000))
    for pair in ((near, far), (far, near)):
        threading.Thread(target=pump, args=pair).start()
"""


@pytest.fixture
def registry(host):
    host.write(
        "/etc/docker/registry/config.yml",
        "version: 0.1\nstorage: {filesystem: {rootdirectory: /var/lib/docker-registry}}\n"
        "http: {addr: '127.0.0.1:5000'}\n",
    )
    host.sh("systemctl start docker-registry")
    eventually(lambda: host.sh("ss -Hltn sport = 5000"))
    host.write(COMPOSE, FLEET_COMPOSE.replace(IMAGE, LOCAL))

    def publish(version, mib=0):
        host.make_image("127.0.0.1:5000/fah:staged", version, mib)
        had = host.run(f"docker image inspect -f '{{{{.Id}}}}' {LOCAL}").stdout.strip()
        host.sh(f"docker tag 127.0.0.1:5000/fah:staged {LOCAL}; docker push {LOCAL}")
        host.sh(f"docker rmi {LOCAL} 127.0.0.1:5000/fah:staged; test -z '{had}' || docker tag {had} {LOCAL}")

    return publish


def versions(host, count):
    return eventually(lambda: len(starts := host.events("start")) == count and [start.version for start in starts])


def test_with_the_registry_down_it_still_folds_where_compose_alone_does_not(host):
    host.open_window()
    assert host.run(f"docker compose -f {COMPOSE} up -d").returncode != 0
    assert "folding on the local image" in host.run("fah-start").stderr
    assert host.running()
    assert "folding on the local image" in " ".join(host.status()["warnings"])
    host.sh(f"fah-stop; docker rm foldingathome; docker rmi {IMAGE}")
    failed = host.run("fah-start")
    assert failed.returncode == 1
    assert "there is no local image" in failed.stderr


def test_a_new_image_is_picked_up_at_the_next_start_as_the_pull_policy_says(host, registry):
    host.open_window()
    registry("v1")
    host.sh("fah install; fah-start")
    registry("v2")
    host.sh("fah-start")
    assert versions(host, 1) == ["v1"]
    host.sh("fah-stop; fah-stop --for 1s")  # the daemon starts this one, from inside its sandbox
    assert versions(host, 2) == ["v1", "v2"]
    assert "pulled a new" in host.journal()
    assert len({event.machine_id for event in host.events()}) == 1
    assert host.status()["warnings"] == []
    registry("v3")
    for count, policy in enumerate(("missing", "never"), 3):
        host.write(COMPOSE, FLEET_COMPOSE.replace(IMAGE, LOCAL).replace("always", policy))
        host.sh("fah-stop; fah-start")
        assert versions(host, count)[-1] == "v2"


def test_a_stalled_pull_ends_at_its_deadline_and_does_not_hold_up_a_stop(host, registry):
    registry("v1")
    host.sh(f"docker pull {LOCAL}; systemctl kill -s STOP docker-registry")
    host.open_window(more="workload: {pull_timeout: 3s}")
    assert "it took over 3s" in host.run("fah-start").stderr
    assert host.running()

    host.open_window()
    host.sh("fah-stop")
    host.background("fah-start; touch /run/returned")
    eventually(lambda: "a start is under way" in host.status()["reason"])
    host.sh("fah-stop")
    eventually(lambda: host.run("test -e /run/returned").returncode == 0)
    assert not host.running()
    assert versions(host, 1) == ["v1"]


def test_a_pull_that_outlasts_the_window_starts_nothing(host, registry):
    registry("v1")
    host.sh(f"docker pull {LOCAL}; systemctl kill -s STOP docker-registry")
    host.configure(-60, 6)
    done = host.run("fah-start")
    assert "starting" in done.stderr
    assert done.returncode == 3
    assert not host.events()


def test_a_terminal_shows_a_progress_bar(host, registry):
    registry("v1", mib=6)
    host.write("/run/proxy.py", SLOW_PROXY)
    host.background("python3 /run/proxy.py")
    eventually(lambda: host.sh("ss -Hltn sport = 5001"))
    host.write(COMPOSE, FLEET_COMPOSE.replace(IMAGE, LOCAL.replace("5000", "5001")))
    host.open_window()
    screen = host.sh("""TERM=xterm python3 -c 'import pty; pty.spawn(["fah-start"])'""")
    assert "pulling the image" in screen
    assert "MB" in screen
    assert host.running()
