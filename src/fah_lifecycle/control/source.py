"""The config in force: the file as it is now, else as it last was when it was good."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import msgspec

from fah_lifecycle.config.document import read_text
from fah_lifecycle.config.load import parse_config
from fah_lifecycle.config.model import DEFAULT_STATE_DIR, Config
from fah_lifecycle.errors import ConfigError
from fah_lifecycle.host import files
from fah_lifecycle.schedule.plan import Schedule

_COPY = "last-good-config.json"


class _Copy(msgspec.Struct):
    path: str
    text: str


class ConfigSource:
    def __init__(self, path: Path, clock: Callable[[], float]) -> None:
        self.path = path.absolute()
        self.problem: ConfigError | None = None  # with the file as it is now
        self._clock = clock
        self._lock = threading.Lock()
        self._stamp: object = None
        self._text = ""
        self._kept = ""
        self._config: Config | None = None
        # A broken file cannot say where its state_dir is, so a link beside it does.
        self._link = self.path.with_name(f".{self.path.name}.state")
        self.current()

    def current(self, *, reread: bool = False) -> Config:
        """Never fails. With nothing to go on, the result is not `usable` and is good only for a stop."""
        with self._lock:
            stamp = files.stamp(self.path)
            if self._config and stamp == self._stamp and not reread:
                return self._config
            self._stamp, text = stamp, ""
            try:
                text = read_text(self.path)
                self._config = parse_config(text, self.path, self._clock())
                self._text, self.problem = text, None
            except ConfigError as error:
                self.problem = error
                self._config = self._config or self._last_good(text)
            return self._config

    def strict(self) -> Config:
        config = self.current()
        if self.problem:
            raise self.problem
        return config

    def usable(self) -> Config:
        config = self.current()
        return config if config.usable else self.strict()

    def warnings(self) -> list[str]:
        if not self.problem:
            return []
        using = "the last good config" if self.current().usable else "the defaults, for stopping only"
        return [f"{self.problem} Meanwhile using {using}."]

    def keep_copy(self) -> None:
        config = self.current()
        if self._text == self._kept:
            return
        self._kept = self._text
        with suppress(OSError):
            files.make_state_dir(Path(config.state_dir))
            copy = msgspec.json.encode(_Copy(str(self.path), self._text))
            files.keep(Path(config.state_dir, _COPY), copy, 0o660)
            if self._link.is_symlink() and str(self._link.readlink()) != config.state_dir:
                self._link.unlink()
            if config.state_dir != DEFAULT_STATE_DIR:
                self._link.symlink_to(config.state_dir)

    def _last_good(self, broken: str) -> Config:
        places = [str(self._link.readlink())] if self._link.is_symlink() else []
        places += re.findall(r"""(?m)^state_dir: *["']?(/[^\s"'\0]+)""", broken)
        places.append(DEFAULT_STATE_DIR)
        for place in places:
            with suppress(OSError, UnicodeError, msgspec.DecodeError, ConfigError):
                copy = msgspec.json.decode(Path(place, _COPY).read_bytes(), type=_Copy)
                if copy.path == str(self.path):
                    return parse_config(copy.text, self.path, self._clock())
        return Config(Schedule(UTC), state_dir=places[0], usable=False)
