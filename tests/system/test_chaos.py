"""One round of each fault of `make chaos`."""

from tests.system import chaos


def test_each_fault_converges_with_state_and_ledger_whole(template):
    assert len(chaos.run("chaos-slice", 1, list(chaos.FAULTS))) == len(chaos.FAULTS)
