"""Finds units/ and etc/, which lie inside the package in a wheel and at the top of a checkout; and our commands."""

import sys
from pathlib import Path


def directory_with(*commands: str) -> Path | None:
    import sysconfig

    places = (Path(sysconfig.get_path("scripts")), Path(sys.argv[0]).resolve().parent)
    return next((place for place in places if all((place / name).exists() for name in commands)), None)


def shipped(relative: str) -> Path:
    package = Path(__file__).parent
    root = package / "data"
    return (root if root.is_dir() else package.parent.parent) / relative
