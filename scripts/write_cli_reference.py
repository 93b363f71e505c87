"""Write docs/cli.md from the shell's own help."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import typer.main

from tlkit.cli.app import app

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
_INTRODUCTION = """\
<!-- Written by scripts/write_cli_reference.py. Change the help texts, and run it again. -->

# Command line

Results go to standard output, and messages and progress to standard error. Refused input ends with
exit status 2. `tlkit --install-completion` makes your shell complete commands and method names, and
`tlkit --version` prints the version. These options are shared by the commands that name them:"""


def reference() -> str:
    group: Any = typer.main.get_command(app)
    options = [option for command in group.commands.values() for option in _options(command)]
    counts = Counter((option.opts[0], _item(option)) for option in options)
    # Of the meanings that one flag has, the commonest comes last, and so is the shared one.
    commonest = {flag: item for (flag, item), count in counts.most_common()[::-1] if count > 1}
    shared = [commonest[flag] for flag in sorted(commonest)]
    sections = (_section(name, command, shared) for name, command in group.commands.items())
    return "\n\n".join([_INTRODUCTION, "\n".join(shared), *sections]) + "\n"


def _section(name: str, command: Any, shared: list[str]) -> str:
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    sentences = [command.help]
    sentences += [f"`{_spelled(p)}`: {_meaning(p)}" for p in arguments if not p.required]
    if taken := [f"`{p.opts[0]}`" for p in _options(command) if _item(p) in shared]:
        sentences.append(f"Shared options: {', '.join(taken)}.")
    blocks = [
        " ".join(["## tlkit", name, *map(_spelled, arguments)]),
        _filled(" ".join(sentences)),
    ]
    own = [item for item in map(_item, _options(command)) if item not in shared]
    return "\n\n".join([*blocks, "\n".join(own)] if own else blocks)


def _options(command: Any) -> list[Any]:
    return [parameter for parameter in command.params if parameter.param_type_name == "option"]


def _item(option: Any) -> str:
    return _filled(f"- `{_spelled(option)}`: {_meaning(option)}", indent="  ")


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()), 100, subsequent_indent=indent, break_on_hyphens=False
    )


def _spelled(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        value = value.removesuffix("...") + "..." * (parameter.nargs == -1)
        return str(value) if parameter.required else f"[{value}]"
    flag = " / ".join([*parameter.opts, *parameter.secondary_opts])
    return flag if parameter.is_flag else f"{flag} {parameter.metavar or flag[2:].upper()}"


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if parameter.required and parameter.param_type_name == "option":
        sentences.append("Required.")
    elif not parameter.required and str(parameter.default) not in ("None", "False"):
        sentences.append(f"By default {parameter.default}.")
    return " ".join(filter(None, sentences))


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
