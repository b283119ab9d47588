"""fah init: a first config, and a compose file, from the examples in etc/."""

import json
import os
import re
import socket
import time
from functools import partial
from pathlib import Path

from fah_lifecycle.config import values
from fah_lifecycle.config.load import parse_config
from fah_lifecycle.config.model import DEFAULT_COMPOSE, ComposeSpec, Config
from fah_lifecycle.config.tariffs import preset
from fah_lifecycle.config.text_files import read_text
from fah_lifecycle.control.changes import Change
from fah_lifecycle.control.placement import backup_path
from fah_lifecycle.errors import InputError
from fah_lifecycle.host import files
from fah_lifecycle.resources import shipped

TOKEN_FILE = "fah.env"


def init_changes(
    path: Path, profile: str, tariff: str, compose: str | None, *, force: bool
) -> tuple[list[Change], Config]:
    """`compose` is the file to write, or empty for the one that the config names, or None for none."""
    compose_path = Path(compose).absolute() if compose else None
    text = _config_text(profile, tariff, compose_path)
    if compose is not None and path.exists() and not force:
        text = read_text(path)  # only the compose file is wanted
        changes = []
    else:
        changes = _writing(path, text, force=force)
    config = parse_config(text, path, time.time())
    if compose is not None:
        if not isinstance(config.workload, ComposeSpec) or compose_path not in (
            None,
            Path(config.workload.file),
        ):
            raise InputError(f"{path} names another workload", "Set workload.compose in it, or add --force.")
        compose_path = Path(config.workload.file)
        changes += _writing(compose_path, _compose_text(config), force=force)
        token_path = compose_path.with_name(TOKEN_FILE)
        if not token_path.exists():  # not even --force replaces a token
            write = partial(_write, token_path, shipped(f"etc/{TOKEN_FILE}").read_text(), secret=True)
            changes.append(Change(f"write {token_path}, for your account token", write))
    return changes, config


def _config_text(profile: str, tariff: str, compose: Path | None) -> str:
    if values.squash(tariff) != "none":
        name = preset(tariff).name
    elif profile == "server":
        raise InputError("the server profile folds by its tariff", "Name one, or use --profile desktop.")
    else:
        name = "none"
    text = re.sub(r"(?m)^tariff: \S+", f"tariff: {name}", shipped(f"etc/config-{profile}.yaml").read_text())
    if compose and str(compose) != DEFAULT_COMPOSE:
        text += f"\nworkload:\n  compose: {json.dumps(str(compose), ensure_ascii=False)}\n"
    return text


def _compose_text(config: Config) -> str:
    settings = {
        "TZ": getattr(config.schedule.zone, "key", None) or "UTC",
        "PUID": os.environ.get("SUDO_UID") or os.getuid(),
        "PGID": os.environ.get("SUDO_GID") or os.getgid(),
        "MACHINE_NAME": socket.gethostname().partition(".")[0],
    }
    text = shipped("etc/fah-compose.yaml").read_text()
    for name, value in settings.items():
        # The image splits these on spaces, and Compose would expand a `$`.
        word = re.sub(r"[^\w/+-]", "-", str(value))
        text = re.sub(rf"- {name}=\S+", f"- {name}={word}", text)
    return text


def _writing(path: Path, text: str, *, force: bool) -> list[Change]:
    write = Change(f"write {path}", partial(_write, path, text))
    if not os.path.lexists(path):
        return [write]
    if path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == text.encode():
        return []
    if not force or path.is_dir():
        raise InputError(f"{path} already exists", "Edit it, or add --force to replace it and keep a backup.")
    backup = backup_path(path)
    return [Change(f"keep {path} as {backup.name}", partial(path.rename, backup)), write]


def _write(path: Path, text: str, *, secret: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Compose reads the token file as whoever runs fah-start.
    group = files.shared_group() if secret else None
    mode = 0o644 if not secret else 0o600 if group is None else 0o640
    files.write_atomically(path, text.encode(), mode, group)
