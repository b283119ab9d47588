import threading

import pytest
from msgspec.structs import replace

from fah_lifecycle.control.store import Store
from fah_lifecycle.policy.orders import order_hold


def hold(memory):
    return order_hold(memory, 1)


def test_a_commit_on_a_stale_look_is_refused(tmp_path):
    one, other = Store(tmp_path), Store(tmp_path)
    before = one.load()
    other.update(hold)
    assert one.commit(before, replace(before, boot_id="x")) is None
    assert one.load().hold


def test_concurrent_updates_are_all_kept(tmp_path):
    def count():
        for _ in range(20):
            Store(tmp_path).update(lambda memory: replace(memory, ordered_at=memory.ordered_at + 1))

    threads = [threading.Thread(target=count) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Store(tmp_path).load().ordered_at == 100


@pytest.mark.parametrize("garbage", [b"", b'{"hold": {"sin', b"\xff\0" * 99, b"[]", b'{"hold": 3}'])
def test_a_damaged_file_is_set_aside_and_the_hold_survives_in_the_mirror(tmp_path, garbage):
    store = Store(tmp_path)
    store.update(hold)
    (tmp_path / "state.json").write_bytes(garbage)
    assert "is damaged" in store.warnings()[0]
    assert store.commit(store.load(), store.load()).hold
    (aside,) = tmp_path.glob("*.damaged-*")
    assert aside.read_bytes() == garbage
    (warning,) = store.warnings()
    assert str(aside) in warning


def test_a_process_remembers_what_it_cannot_save(tmp_path):
    (tmp_path / "file").touch()
    store = Store(tmp_path / "file" / "state")
    store.update(hold)
    assert store.load().hold
    assert "cannot save" in store.warnings()[0]
