"""What `fah swap` says."""

from fah_lifecycle.policy.client.state import Card, ClientState
from fah_lifecycle.policy.client.swapping import compare
from fah_lifecycle.policy.memory import Swap

STEPS = {
    "begin": "record the cards, finish the units, unselect the GPUs, stop and hold",
    "end": "start, enable the cards that are there now, fold, and confirm a core on each",
    "abort": "enable the GPUs and resume the groups as they were before the swap",
    "repair": "drop the enabled GPUs that are missing, and enable the cards that no group lists",
}


def next_step(swap: Swap | None) -> str:
    if not swap:
        return "No swap is under way."
    if swap.phase == "draining":
        return "The units are being finished, as the schedule allows. Do not change the cards yet."
    if swap.phase == "ready":
        return "Ready: power off and change the cards, then run `fah swap end`. Nothing folds until then."
    return (
        f"The cards are enabled. A core on {', '.join(swap.unconfirmed)} is still to be confirmed, when it next folds."
    )


def card_changes(before: tuple[Card, ...], client: ClientState) -> dict[str, list[str]]:
    came, went, moved = compare(before, client)
    return {
        "came": [card.label for card in came],
        "went": [card.label for card in went],
        "moved": [f"{was.label} to {now.id}" for was, now in moved],
    }
