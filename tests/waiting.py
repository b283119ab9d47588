import time


def eventually(condition, seconds=30, pause=0.1):
    """The condition's first true value. The limit only keeps a failure from hanging; it is no speed target."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return value


def stays(condition, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.2)
