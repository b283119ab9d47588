import pytest


@pytest.mark.parametrize("host_zone", ["UTC", "Asia/Tokyo"])
def test_the_plan_is_the_same_in_any_host_zone(box, host_zone):
    box.configure("tariff: pge-e-tou-c")
    assert box.json("fah plan --from 2026-03-07 --days 2", TZ=host_zone)["runs"] == [
        {"start": "2026-03-07T00:00:00-08:00", "end": "2026-03-07T15:58:00-08:00"},
        {"start": "2026-03-07T21:01:00-08:00", "end": "2026-03-08T15:58:00-07:00"},
        {"start": "2026-03-08T21:01:00-07:00", "end": "2026-03-09T00:00:00-07:00"},
    ]


def test_without_a_tariff_the_zone_is_the_hosts(box):
    box.configure("schedule: {windows: 00:00-05:00}")
    (run,) = box.json("fah plan --from 2026-04-12 --days 1", TZ="Europe/Berlin")["runs"]
    assert run == {"start": "2026-04-12T00:00:00+02:00", "end": "2026-04-12T05:00:00+02:00"}
    assert box.json("fah price")["price"] is None


def test_the_strip(box):
    box.configure("tariff: pge-ev2-a\nschedule: {windows: 00:00-06:15}")
    lines = box.run("fah plan --from 2026-07-13").stdout.splitlines()
    assert lines[1] == "Mon 2026-07-13  " + "\u2588" * 12 + "\u2592" + "\u00b7" * 35 + "  00:01-06:15"
    assert lines[7].startswith("Sun 2026-07-19")
    assert "00:01-06:15" in box.run("fah plan", PYTHONIOENCODING="ascii").stdout


def test_price_and_check(box):
    box.configure("tariff: ev2a")
    report = box.json("fah price --at 2026-06-01T17:00")
    assert (report["period"], report["price"], report["currency"]) == ("peak", 0.53809, "USD")
    assert "0.53809 USD/kWh" in box.run("fah price --at 2026-06-01T17:00").stdout
    assert {change["at"][11:16] for change in box.json("fah check")["next"]} == {"00:01", "14:58"}
    box.configure("tariff: ev2a\ntimezone: UTC")
    assert "billed in America/Los_Angeles" in box.run("fah check").stdout
    box.configure("tariff: ev2a\nschedule: {max_price: 30}")
    assert "If it is in cents, write 0.3." in box.run("fah plan").stderr


def test_status_says_what_why_and_what_next(box):
    box.configure("tariff: ev2a")
    box.run("fah-stop")
    text = box.run("fah status").stdout
    for part in ("Stopped", "manual stop", "starts ", "00:01", "14:58", "USD/kWh", "nothing keeps this schedule"):
        assert part in text


@pytest.mark.parametrize("line", ["fah check", "fah plan", "fah price", "fah status", "fah-start", "fah-runaway"])
def test_a_bad_config_exits_2_with_one_line(box, line):
    box.configure("tarif: ev2a")
    assert box.run(line, expect=2).stderr == f"error: {box.config}:1: tarif: unknown key. Did you mean tariff?\n"
