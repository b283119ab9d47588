"""Folding as backfill jobs, and GPU attributes, under HTCondor's real daemons."""

import json

import pytest

from tests.system.pool import CONFIG_DIR, GPUS, WITH_GPUS, Pool
from tests.waiting import eventually, stays

A, B = "gpu:01:00:00", "gpu:02:00:00"


def history(host, slot):
    return host.run(f"cat /opt/fah/slot{slot}/history").stdout.splitlines()


def lives(host):
    """Starts and clean stops, in each of the two directories."""
    return [tuple(history(host, slot).count(f"client {word}") for word in ("started", "stopped")) for slot in (2, 3)]


@pytest.mark.parametrize("options", ["--style static", "--gpus"])
def test_backfill_folds_gives_way_resumes_in_place_and_stops_at_the_peak(host, options):
    with_gpus = options == "--gpus"
    pool = Pool(host, WITH_GPUS if with_gpus else "MEMORY = 1256\nRESERVED_MEMORY = 1000")
    pool.add_client(gpus={A: "aaaa0000-1", B: "bbbb1111-2"})
    host.open_window()
    host.sh(f"""
        fah condor backfill-setup
        fah condor backfill-config {options} --memory 100 -o {CONFIG_DIR}/60-fah.config
        fah condor hook-config -o {CONFIG_DIR}/61-hook.config
    """)
    assert host.sh("fah condor backfill-setup") == "Nothing to change."
    pool.start()

    def settings(slot):
        group = json.loads(host.run(f"cat /opt/fah/slot{slot}/client.json").stdout or "null")
        return group and [group["groups"][""][key] for key in ("paused", "cpus", "gpus")]

    for slot, gpu in ((2, A), (3, B)):
        expected = [False, 1, {gpu: {"enabled": True}} if with_gpus else {}]
        eventually(lambda slot=slot, expected=expected: settings(slot) == expected, 60, 0.5)
    assert host.sh("ps -o user=,ni= -C fah-client").split() == ["backfill", "19"] * 2
    eventually(lambda: "1 of 1 are folding" in host.sh("fah condor status"))

    assert with_gpus or host.sh("condor_status -constraint 'SlotID == 1' -af Cpus Memory") == "2 256"
    request = ["request_memory = 64", *["request_gpus = 1"] * with_gpus]
    pool.run("first", *request)
    evicted = [(1, 1), (1, 0)] if with_gpus else [(1, 0), (1, 1)]
    assert lives(host) == evicted or not with_gpus, f"the hook waits for {GPUS[0]}"
    eventually(lambda: lives(host) == evicted)
    stays(lambda: lives(host) == evicted, 7)
    pool.finish("first")
    eventually(lambda: sorted(lives(host)) == [(1, 0), (2, 1)])
    assert not with_gpus or history(host, 2).count(f"assigned {A}") == 1, "it goes on with the same unit"

    pool.run("second", *request)
    host.closed_window()
    eventually(lambda: sorted(lives(host)) == [(1, 1), (2, 2)])
    assert "term" not in pool.finish("second")


def test_static_slots_need_no_limits_of_the_admins(host):
    pool = Pool(host)
    host.closed_window()
    host.sh(f"fah condor backfill-config --style static --memory 100 -o {CONFIG_DIR}/60-fah.config")
    pool.start()
    whole = f"2 {host.sh('condor_config_val DETECTED_MEMORY')}"
    eventually(lambda: host.sh("condor_status -sort SlotID -af Cpus Memory").splitlines() == [whole, "1 100", "1 100"])


@pytest.mark.parametrize("style", ["cron", "static"])
def test_a_job_matches_on_the_gpu_attributes_and_is_told_its_device(host, style):
    pool = Pool(host)
    host.add_gpus("ok", "ok")
    host.sh(f"fah condor gpu-config --style {style} --with-slots -o {CONFIG_DIR}/60-gpu.config")
    pool.start()
    wanted = 'HAS_GPU && GPU_API == "CUDA" && GPU_NUMCORES >= 16 && regexp("stand", GPU_NAME, "i")'
    job = pool.run("gpu", f"requirements = {wanted} && GPU_GLOBALMEM_MB == 24563", arguments="--device=$$(GPU_DEV)")
    assert job["start"][1:] == ["--device=1"]
