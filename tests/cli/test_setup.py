import socket

import pytest
import yaml


@pytest.mark.parametrize(("profile", "ends"), [("server", "14:58"), ("desktop", "06:15")])
def test_init_profiles(box, profile, ends):
    box.run(f"fah init --profile {profile}")
    (run,) = box.json("fah plan --days 1")["runs"]
    assert (run["start"][11:16], run["end"][11:16]) == ("00:01", ends)


def test_init_never_loses_a_file(box):
    box.run("fah init --dry-run")
    assert not box.config.exists()
    box.config.write_text("mine")
    assert "--force" in box.run("fah init", expect=2).stderr
    box.run("fah init --force --tariff TOU-C")
    assert box.config.with_name("config.yaml.fah-backup").read_text() == "mine"
    assert box.json("fah check")["tariff"] == "pge-e-tou-c"
    assert box.json("fah init --tariff TOU-C")["changes"] == []


def test_init_writes_a_compose_file_for_this_host(box):
    compose, token = box.directory / "docker" / "c.yaml", box.directory / "docker" / "fah.env"
    box.run(f"fah init --compose {compose}", SUDO_UID="2005", SUDO_GID="2000")
    service = yaml.safe_load(compose.read_text())["services"]["foldingathome"]
    name = socket.gethostname().partition(".")[0]
    assert {"PUID=2005", "PGID=2000", f"MACHINE_NAME={name}", "OPENMM_CPU_THREADS=4"} <= set(service["environment"])
    assert service["ports"] == ["127.0.0.1:7396:7396"]
    assert "TOKEN" not in compose.read_text()
    assert token.stat().st_mode & 0o007 == 0
    assert box.json("fah check")["workload"] == f"compose {compose}"
    token.write_text("ACCOUNT_TOKEN=mine")
    box.run(f"fah init --force --compose {compose}")
    assert token.read_text() == "ACCOUNT_TOKEN=mine"


def test_the_demo(box):
    text = box.run("fah demo --length 1s").stdout
    assert "The clock and the core are simulated" in text
    assert "00:01  Running until 14:58: inside the window, off-peak at 0.22558 USD/kWh" in text
    assert "17:00  Stopped until tomorrow 00:01: outside the window, peak at 0.53809 USD/kWh" in text
    assert text.count("24 threads") == 4
    assert "14.5 hours for 3.36 USD" in text
