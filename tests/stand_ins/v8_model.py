"""How fah-client 8.5.6 behaves, quirks included, apart from its socket and its processes.

`db` is what survives a restart. `world` is everything outside the client, and may be changed at any time:

gpus              {id: uuid}, read once at the start; a null uuid is a card with no working driver
assign_seconds    how long a work server takes to give a unit; null: it gives none
uploads           false while the work server refuses results
unit_seconds      how long a new unit folds
timeout, deadline, version, id
"""

import secrets
from datetime import UTC, datetime

PASSKEY = "0123456789abcdef0123456789abcdef"
WORLD = {
    "gpus": {},
    "assign_seconds": 0.3,
    "uploads": True,
    "unit_seconds": 3600,
    "timeout": 172800,
    "deadline": 259200,
    "version": "8.5.6",
    "id": "C" * 43,
}


def iso(instant):
    return f"{datetime.fromtimestamp(int(instant), UTC):%Y-%m-%dT%H:%M:%SZ}"


def new_group(**settings):
    return {"paused": True, "finish": False, "cpus": 0, "gpus": {}, "on_idle": False} | settings


def group(*gpus, **settings):
    """One that folds on these GPUs."""
    return new_group(**{"paused": False, "gpus": {gpu: {"enabled": True} for gpu in gpus}} | settings)


def eta_text(seconds):
    minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}h {minute}m" if hour else f"{minute}m {second}s" if minute else f"{second}s"


class Client:
    """`cores` has launch(unit) -> pid, interrupt(id), exit_code(id) and progress(id)."""

    def __init__(self, db, world, cores, note=lambda text: None):
        for key, default in (("groups", {"": new_group()}), ("units", []), ("wus", []), ("changed", {}), ("count", 0)):
            db.setdefault(key, default)
        self.db, self.world, self.cores, self.note = db, world, cores, note
        self.gpus = dict(world["gpus"])
        self.errors = {}  # by group; a restart forgets them
        self.quitting = False
        self.interrupted = set()
        db["units"][:] = [unit for unit in db["units"] if unit["state"] not in ("ASSIGN", "DOWNLOAD")]
        for unit in db["units"]:
            unit.pop("pid", None), unit.pop("start_time", None)
            unit["state"] = "CORE" if unit["state"] == "RUN" else unit["state"]

    def state(self):
        cards = {
            gpu: {"type": "nvidia", "description": "Stand-in", "supported": bool(uuid)}
            | ({"uuid": uuid} if uuid else {})
            for gpu, uuid in self.gpus.items()
        }
        return {
            "info": {"version": self.world["version"], "id": self.world["id"], "gpus": cards},
            "config": {"user": "Anonymous", "passkey": PASSKEY},
            "groups": {name: {"config": c} | self.errors.get(name, {}) for name, c in self.db["groups"].items()},
            "units": [{key: unit[key] for key in unit if key[0] != "_"} for unit in self.db["units"]],
        }

    def handle(self, message, now):
        """Raises where the real one closes the socket."""
        command = message["cmd"]
        if command in ("pause", "unpause", "finish"):
            command, message = "state", {"state": command.replace("unpause", "fold")}
        if command == "dump":
            (unit,) = (unit for unit in self.db["units"] if unit["id"] == message["unit"])
            unit["_dump"] = True
        if command not in ("state", "config"):
            return
        second = int(datetime.fromisoformat(message["time"]).timestamp() if "time" in message else now)
        if second <= self.db["changed"].get(command, 0):
            return
        self.db["changed"][command] = second
        if command == "state":
            self._set_state(message["state"], message.get("group"))
        elif "groups" in message["config"]:
            self._configure(message["config"]["groups"])

    def _set_state(self, state, only):
        groups = self.db["groups"]
        for name in list(groups) if only is None else [only]:
            group = groups.setdefault(name, new_group())
            if state == "fold" and group["paused"]:
                self.errors[name] = {"lost_wus": 0, "failed": ""}
            if state == "finish":
                group["finish"] = True
            elif state in ("fold", "pause"):
                group.update(paused=state == "pause", finish=False)

    def _configure(self, wanted):
        groups = self.db["groups"]
        for name in groups.keys() - wanted.keys() - {""}:
            del groups[name]
            for unit in self.db["units"]:
                unit["group"] = "" if unit["group"] == name else unit["group"]
        for name, settings in wanted.items():
            group = groups.setdefault(name, new_group())
            group.update({key: value for key, value in settings.items() if type(value) is type(group.get(key))})
            if settings.get("paused") and "finish" not in settings:
                group["finish"] = False

    def step(self, now):
        for name, group in self.db["groups"].items():
            enabled = [gpu for gpu, entry in group["gpus"].items() if entry.get("enabled")]
            halt = "Paused" if group["paused"] else None
            halt = halt or ("Waiting for GPU detection" if not all(map(self.gpus.get, enabled)) else None)
            halt = "Shutting down" if self.quitting else halt
            for unit in self._units(name):
                is_orphan = unit["state"] in ("CORE", "RUN") and not set(unit["gpus"]) <= set(enabled)
                self._advance(unit, halt or ("Resources not available" if is_orphan else None), now)
            units = self._units(name)
            if halt or group["paused"] or any(unit["state"] == "ASSIGN" for unit in units):
                continue
            free = [gpu for gpu in enabled if all(gpu not in u["gpus"] or u["state"] == "UPLOAD" for u in units)]
            if group["finish"]:
                group.update({} if units else {"paused": True, "finish": False})
            elif free:
                self.db["count"] += 1
                unit = {"id": secrets.token_urlsafe(32), "number": self.db["count"], "group": name, "gpus": free}
                self.db["units"].append(unit | {"state": "ASSIGN", "progress": 0, "_asked": now})

    def _units(self, group):
        return [unit for unit in self.db["units"] if unit["group"] == group]

    def _advance(self, unit, halt, now):
        unit.pop("pause_reason", None)
        unit.update({"pause_reason": halt} if halt else {})
        if "pid" in unit:
            self._watch_core(unit, halt or unit.get("_dump"), now)
        elif unit.get("_dump"):
            self._close(unit, "dumped", now)
        elif unit["state"] == "ASSIGN":  # a pause does not call off a request that is on its way
            if (wait := self.world["assign_seconds"]) is None:
                if halt == "Paused":
                    self._close(unit, "aborted", now)
            elif now >= unit["_asked"] + wait:
                terms = {key: self.world[key] for key in ("timeout", "deadline")}
                unit["_assignment"] = {"time": iso(now), "project": 18247, "credit": 100000, **terms}
                unit.update(state="DOWNLOAD", gpus=unit["gpus"][:1], run_time=0, _seconds=self.world["unit_seconds"])
        elif halt:
            return
        elif unit["state"] == "DOWNLOAD":
            unit["state"] = "CORE"
            self.note(f"assigned {unit['gpus'][0]}")
        elif unit["state"] == "UPLOAD":
            if self.world["uploads"]:
                self._close(unit, "credited", now)
        else:
            unit.update(state="RUN", start_time=iso(now), pid=self.cores.launch(unit), _began=now)
            unit["assignment"] = unit["_assignment"]

    def _watch_core(self, unit, must_stop, now):
        if (progress := self.cores.progress(unit["id"])) is not None:
            unit.update(wu_progress=progress, eta=eta_text((1 - progress) * unit["_seconds"]), ppd=1430918)
        if (code := self.cores.exit_code(unit["id"])) is None:
            if must_stop and unit["id"] not in self.interrupted:
                self.interrupted.add(unit["id"])
                self.cores.interrupt(unit["id"])
            return
        self.interrupted.discard(unit["id"])
        del unit["pid"], unit["start_time"]
        unit["run_time"] += int(now - unit["_began"])
        if code == 100:
            unit["state"] = "UPLOAD"
        elif code != 102 and not self.quitting:
            self._close(unit, "dumped", now)

    def _close(self, unit, result, now):
        self.note(f"{result} {unit['gpus'][0]}")
        self.db["units"].remove(unit)
        self.db["wus"].append(
            {key: unit[key] for key in unit if key[0] != "_"}
            | {"state": "DONE", "result": result, "end_time": iso(now)}
        )
        errors = self.errors.setdefault(unit["group"], {})
        if result == "credited":
            errors.update(lost_wus=0, failed="")
        elif result != "aborted":
            errors["lost_wus"] = errors.get("lost_wus", 0) + 1
            if errors["lost_wus"] >= 5:
                errors["failed"] = "Paused due too many failed Work Units."
                self.db["groups"][unit["group"]].update(paused=True, finish=False)
