import fcntl
import os
import uuid

import pytest

from tests.system import hosts


@pytest.fixture(scope="session")
def template():
    if reason := hosts.why_not_here():
        pytest.skip(reason)
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
    hosts.HOME.mkdir(parents=True, exist_ok=True)
    with (hosts.HOME / "template.lock").open("a+") as lock:  # the first worker builds it for all
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        if lock.read() != run:
            hosts.build_template()
            lock.truncate(0)
            lock.write(run)


@pytest.fixture
def host(template):
    host = hosts.Host.fresh(f"test-{os.environ.get('PYTEST_XDIST_WORKER', 'main')}")
    yield host
    host.remove()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("FAH_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which FAH_NO_SKIPS forbids: {report.longrepr}"
    if report.failed and (host := item.funcargs.get("host")) and call.when == "call":
        journal = host.run("journalctl -o short-precise -n 60 -u 'fah-*'; fah status; cat /run/background.log")
        report.sections.append(("the host", journal.stdout + journal.stderr))
    return report
