"""The `inspector` command. With no subcommand, it serves the app."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from inspector.cli.options import errors, plain
from inspector.core.errors import InspectorError

COMMANDS = ("app", "check", "coverage", "anchors", "render", "report", "convert", "pack")
COULD_NOT_RUN = 2


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h"):
        arguments.insert(0, "app")
    # Only the chosen command is imported, so that `check` does not wait for Streamlit.
    names = [arguments[0]] if arguments[0] in COMMANDS else COMMANDS
    try:
        program(names)(arguments, prog_name="inspector")
    except InspectorError as error:
        errors.print(f"inspector: {plain(error)}")
        sys.exit(COULD_NOT_RUN)


def program(names: Sequence[str] = COMMANDS) -> typer.Typer:
    cli = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @cli.callback()
    def overview() -> None:
        """See what a detector is really trained on. Without a command, this serves the app."""

    for name in names:
        cli.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    return cli
