from datetime import date

import pytest

from fah_lifecycle.policy.client.simulation import Host, simulate
from fah_lifecycle.resources import shipped
from fah_lifecycle.schedule.spans import HOUR
from fah_lifecycle.schedule.wallclock import local_days
from tests.support import PACIFIC, config_of


def year(text, gpus, hours, days=365):
    host = Host(gpus, (hours[0] * HOUR, hours[1] * HOUR), 300, seed=1)
    return simulate(config_of(text), host, local_days(date(2027, 1, 1), days, PACIFIC))


@pytest.mark.parametrize("gpus", [1, *(pytest.param(count, marks=pytest.mark.slow) for count in (3, 5))])
@pytest.mark.parametrize(
    ("profile", "hours", "per_kwh", "redone"),
    [
        ("server", (2, 5), 1.05, 1),
        ("desktop", (2, 5), 1.2, 1),
        ("server", (12, 20), 1, 0.2),
        ("desktop", (12, 20), 1, 0.2),
    ],
)
def test_the_shipped_profiles_beat_fixed_timers(profile, hours, per_kwh, redone, gpus):
    outcomes = year(shipped(f"etc/config-{profile}.yaml").read_text(), gpus, hours)
    ours, fixed = outcomes["this_config"], outcomes["fixed_timers"]
    assert ours.points >= fixed.points
    assert ours.points / ours.kwh >= fixed.points / fixed.kwh * (per_kwh if gpus == 1 else 1)
    assert ours.redone_hours <= fixed.redone_hours * (redone if gpus == 1 else 1)
    assert ours.expired_units <= fixed.expired_units


def test_without_the_keys_it_is_fixed_timers_and_always_on_pays_the_tariffs_mean():
    outcomes = year("tariff: pge-ev2-a", 1, (2, 5), days=30)
    ours, fixed, always = (outcomes[name] for name in ("this_config", "fixed_timers", "always_on"))
    assert (ours.points, ours.kwh, ours.redone_hours) == pytest.approx((fixed.points, fixed.kwh, fixed.redone_hours))
    assert fixed.cost / fixed.kwh == pytest.approx(0.22558)
    assert always.cost / always.kwh == pytest.approx((15 * 0.22558 + 4 * 0.39428 + 5 * 0.41099) / 24, rel=0.005)
