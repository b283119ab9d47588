import pytest

from fah_lifecycle.policy.compose_advice import review_service
from tests.support import config_of

ENVIRONMENT = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "OpenCL_DEVICE_ORDER": "PCI_BUS_ID", "OPENMM_CPU_THREADS": "4"}


def reserving(**device):
    return {"deploy": {"resources": {"reservations": {"devices": [{"driver": "nvidia", **device}]}}}}


GOOD = {
    **reserving(count=-1),
    "environment": ENVIRONMENT,
    "stop_grace_period": "1m30s",
    "ports": [{"target": 7396, "host_ip": "127.0.0.1"}, {"target": 80}],
}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"deploy": {}, "devices": [{"source": "nvidia.com/gpu=all"}]}, []),
        ({"deploy": {}, "runtime": "nvidia", "restart": "no"}, []),
        ({"deploy": {}}, ["gpu_reservation"]),
        (reserving(device_ids=["0", "1"]), ["gpu_reservation"]),
        (reserving(count=2), ["gpu_reservation"]),
        (reserving(driver="cdi", device_ids=["nvidia.com/gpu=0"]), ["gpu_reservation"]),
        ({"environment": ENVIRONMENT | {"NVIDIA_VISIBLE_DEVICES": "0"}}, ["gpu_reservation"]),
        ({"environment": {"OPENMM_CPU_THREADS": None}}, ["pci_order", "thread_cap"]),
        ({"environment": ENVIRONMENT | {"TZ": "Etc/UTC"}}, ["timezone"]),
        ({"environment": ENVIRONMENT | {"TZ": "US/Pacific"}}, []),
        ({"stop_grace_period": None}, ["grace"]),
        ({"restart": "unless-stopped"}, ["restart"]),
        ({"deploy": GOOD["deploy"] | {"restart_policy": {"condition": "any"}}}, ["restart"]),
        ({"ports": [{"target": 7396}]}, ["port"]),
        ({"ports": [], "network_mode": "host"}, ["port"]),
    ],
)
def test_each_fault_is_found_alone_and_has_a_fix(change, expected):
    findings = [f for f in review_service(GOOD | change, config_of("tariff: ev2a"), 32, 2, 1.8e9) if f.level != "ok"]
    assert [finding.check for finding in findings] == expected
    assert all(finding.fix for finding in findings)
