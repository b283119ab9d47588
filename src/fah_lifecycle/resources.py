"""Finds units/ and etc/, which lie inside the package in a wheel and at the top of a checkout."""

from pathlib import Path


def shipped(relative: str) -> Path:
    package = Path(__file__).parent
    root = package / "data"
    return (root if root.is_dir() else package.parent.parent) / relative
