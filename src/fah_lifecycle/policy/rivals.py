"""Giving way to the person at the desk."""

from collections.abc import Iterable

from msgspec.structs import replace

from fah_lifecycle.config.model import CORE_PREFIX, GiveWay
from fah_lifecycle.policy.memory import Memory, Pause
from fah_lifecycle.policy.sample import Process

# These hold the GPU whenever anyone is logged in.
_DESKTOP = (
    *("X", "Xorg", "Xwayland", "gnome-shell", "mutter", "mutter-x11-frames", "gnome-remote-desktop-daemon"),
    *("kwin", "kwin_x11", "kwin_wayland", "plasmashell", "ksmserver", "kded5", "kded6", "cinnamon", "muffin", "marco"),
    *("xfwm4", "compiz", "picom", "compton", "budgie-wm", "gala", "sway", "Hyprland", "weston", "wayfire", "labwc"),
    *("niri", "river", "cosmic-comp", "sddm-greeter", "sddm-greeter-qt6", "nvidia-persistenced"),
)
_NAME_BYTES = 15  # the kernel keeps no more of a process's name


def _is_among(name: str, listed: Iterable[str]) -> bool:
    spellings = (f"{entry.rpartition('/')[2]}{suffix}" for entry in listed for suffix in ("", ".exe"))
    return name.lower() in {spelling.encode()[:_NAME_BYTES].decode(errors="replace").lower() for spelling in spellings}


def find_rival(settings: GiveWay, on_gpu: Iterable[Process], running: Iterable[Process]) -> str | None:
    """Both are without the workload's own processes."""
    for process in running:
        if _is_among(process.name, settings.programs):
            return f"{process.name!r} is running"
    for process in on_gpu:
        if not process.name.startswith(CORE_PREFIX) and not _is_among(process.name, (*_DESKTOP, *settings.ignore)):
            return f"{process.name!r} is using the GPU"
    return None


def give_way(memory: Memory, settings: GiveWay, why: str, now: float) -> Memory:
    """Renewed only now and then, so that an evening's game is not a write to disk every few seconds."""
    slack = min(settings.quiet / 4, 30)
    until = memory.giving_way.until if memory.giving_way else None
    if until is not None and until >= now + settings.quiet:
        return memory
    return replace(memory, giving_way=Pause(why, now + settings.quiet + slack))
