"""What `fah serve` shows, from the config and the inventory."""

import os
from pathlib import Path
from typing import NamedTuple

from fah_lifecycle.config import secrets
from fah_lifecycle.config.inventory import Member, parse_inventory
from fah_lifecycle.config.load import parse_serve
from fah_lifecycle.config.model import Address, Serve, default_inventory
from fah_lifecycle.config.text_files import read_text
from fah_lifecycle.web import sources
from fah_lifecycle.web.sources import Source


class Served(NamedTuple):
    listen: Address
    token: str | None
    local: Source | None
    cards: list[Source]


def _readable(name: str, path: Path) -> Path:
    """fah-serve.service has no privilege, so systemd hands it copies of files that only root may read."""
    directory = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(directory, name) if directory and Path(directory, name).exists() else path


def read_served(config_path: Path, inventory: Path | None) -> Served:
    usual = _readable("inventory", default_inventory(config_path))
    inventory = inventory or (usual if os.path.lexists(usual) else None)
    members = parse_inventory(inventory) if inventory else []
    settings, local = Serve(), None
    if os.path.lexists(readable := _readable("config", config_path)) or not members:
        settings, state_dir = parse_serve(read_text(readable), config_path)
        local = sources.this_host(config_path, Path(state_dir))
    token = settings.token
    if settings.token_file:
        token = secrets.read_token(str(_readable("token", Path(settings.token_file))), "serve.token_file")

    cards = []
    for member in members:
        if local and _is_this_host(member, local.name) and local not in cards:
            cards.append(local)
        elif member.url:
            cards.append(sources.peer(member.name, member.url, member.token or token))
    # A machine that only watches has a config for the sake of `serve`, and no state.
    if local and local not in cards and (not members or Path(state_dir).exists()):
        cards.append(local)
    return Served(settings.listen, token, local, cards)


def _is_this_host(member: Member, hostname: str) -> bool:
    """Under any other name it is asked like a peer, and the page shows it once."""
    return member.name.lower() in (hostname.lower(), hostname.partition(".")[0].lower())
