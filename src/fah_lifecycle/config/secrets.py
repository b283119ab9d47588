"""Tokens, and files of them. No message quotes one, or the file's path, which may be the token itself."""

import re
from pathlib import Path

from fah_lifecycle.config.text_files import read_text
from fah_lifecycle.errors import InputError


def read_lines(path: str, key: str) -> list[str]:
    try:
        lines = (line.strip() for line in read_text(Path(path)).splitlines())
    except InputError:
        raise InputError(f"{key} cannot be read", "Check its path and its permissions.") from None
    return [line for line in lines if line]


def token(text: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", text.strip()):
        raise InputError("the token is not one word", "Use letters, digits and punctuation, alone on one line.")
    return text.strip()


def read_token(path: str, key: str) -> str:
    return token("\n".join(read_lines(path, key)))
