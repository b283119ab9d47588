"""manual.py DIR: writes man pages and shell completion, made from the commands, under a share/ directory."""

import inspect
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import click
from click.shell_completion import get_completion_class

PACKAGE = distribution("fah-lifecycle")
COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/vendor-completions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
ENDING = """.SH EXIT STATUS
0 done or already so, 1 failed, 2 bad usage or config, 3 not started because of the schedule or a swap.
.SH SEE ALSO
\\fBfah\\fR(1), and the manual: docs/ in the source, or /usr/share/doc/fah\\-lifecycle.
"""


def roff(text: str) -> str:
    lines = inspect.cleandoc(text).replace("\b\n", "").replace("\\", "\\e").replace("-", "\\-").splitlines()
    return "\n".join(f"\\&{line}" if line else ".PP" for line in lines)


def pages(command: click.Command, words: list[str]) -> Iterator[tuple[str, str]]:
    context, name = click.Context(command, info_name=words[-1], **command.context_settings), "-".join(words)
    children = {}
    if isinstance(command, click.Group):
        found = {word: command.get_command(context, word) for word in command.list_commands(context)}
        children = {word: child for word, child in found.items() if child and not child.hidden}
    sections = {
        "OPTIONS": [record for option in command.get_params(context) if (record := option.get_help_record(context))],
        "COMMANDS": [(f"{name}-{word}(1)", child.get_short_help_str(200)) for word, child in children.items()],
    }
    text = f'.TH {name.upper()} 1 "" "fah-lifecycle {PACKAGE.version}"\n'
    text += f".SH NAME\n{name} \\- {roff(command.get_short_help_str(200))}\n"
    text += f".SH SYNOPSIS\n.B {' '.join(words)}\n{roff(' '.join(command.collect_usage_pieces(context)))}\n"
    text += f".SH DESCRIPTION\n{roff(command.help or '')}\n"
    for title, rows in sections.items():
        text += f".SH {title}\n" * bool(rows) + "".join(
            f".TP\n\\fB{roff(term)}\\fR\n{roff(says)}\n" for term, says in rows
        )
    yield name, text + ENDING
    for word, child in children.items():
        yield from pages(child, [*words, word])


def files() -> Iterator[tuple[str, str]]:
    for entry in PACKAGE.entry_points.select(group="console_scripts"):
        command, variable = entry.load(), f"_{entry.name}_COMPLETE".replace("-", "_").upper()
        yield from ((f"man/man1/{name}.1", text) for name, text in pages(command, [entry.name]))
        for shell, path in COMPLETIONS.items():
            if completer := get_completion_class(shell):
                yield path.format(entry.name), completer(command, {}, entry.name, variable).source()


def write(share: Path) -> None:
    for name, text in files():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(text)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
