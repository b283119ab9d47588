"""The `energy`, `alerts` and `serve` sections."""

import re
from pathlib import Path
from typing import cast, get_args

from fah_lifecycle.config import secrets, values
from fah_lifecycle.config.document import Node
from fah_lifecycle.config.model import DEFAULT_LISTEN, Address, Alerts, FaultKind, Serve
from fah_lifecycle.errors import InputError
from fah_lifecycle.schedule.spans import HOUR
from fah_lifecycle.words import quoted

SERVE_KEYS = ("enabled", "listen", "token", "token_file")


def base_load(text: str) -> float:
    return 0 if re.fullmatch(r"0+ ?w?", values.plain(text)) else values.watts(text)


def read_alerts(keys: dict[str, Node], base: Path) -> Alerts:
    muted = (word for item in keys["mute"].items() for word in item.words())
    return Alerts(
        urls=tuple(map(_url, keys["urls"].items())),
        urls_file=keys["urls_file"].path(base) if keys["urls_file"] else None,
        command=keys["command"].argv() if keys["command"] else (),
        patience=keys["patience"].duration(Alerts().patience, 0, 12 * HOUR),
        mute=tuple(cast(FaultKind, word.choice(*get_args(FaultKind))) for word in muted),
    )


def _url(node: Node) -> str:
    if not re.fullmatch(r"\w+://[^\0\n]*", url := node.text().strip()):
        raise node.error("not an Apprise URL", "Write it like ntfys://ntfy.sh/my-topic.")
    return url


def read_serve(section: Node, base: Path) -> Serve:
    if isinstance(section.value, str) and section:  # `serve: yes`, or an address alone
        is_address = ":" in section.value or (len(section.value) > 1 and section.value.isdigit())
        return Serve(True, section.parse(address)) if is_address else Serve(section.parse(values.yes_or_no))
    keys = section.fields(*SERVE_KEYS)
    if keys["token"] and keys["token_file"]:
        raise keys["token_file"].error("this does not go with serve.token", "Keep one of them.")
    return Serve(
        enabled=keys["enabled"].parse_or(values.yes_or_no, False),
        listen=keys["listen"].parse_or(address, DEFAULT_LISTEN),
        token=keys["token"].parse_or(secrets.token, None),
        token_file=keys["token_file"].path(base) if keys["token_file"] else None,
    )


def address(text: str) -> Address:
    """A port alone is on 127.0.0.1. Port 0 is any that is free."""
    word = values.plain(text).removeprefix("http://").removesuffix("/")
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w-]+(?:\.[\w-]+)*))?(?::([0-9]{1,5}))?", word, re.ASCII)
    if found and word.isdigit() and int(word) <= 65535:
        return Address(DEFAULT_LISTEN.host, int(word))
    if not found or not word or word.isdigit() or int(found[3] or 0) > 65535:
        raise InputError(
            f"{quoted(text)} is not an address", "Write it like 127.0.0.1:9739, 0.0.0.0:9739 or [::]:9739."
        )
    return Address(found[1] or found[2] or DEFAULT_LISTEN.host, int(found[3] or DEFAULT_LISTEN.port))
