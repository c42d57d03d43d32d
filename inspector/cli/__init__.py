"""The `inspector` command. With no subcommand, it serves the app."""

from __future__ import annotations

import io
import os
import sys
import traceback
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, cast

import typer

from inspector.cli.options import errors, plain
from inspector.common.errors import InspectorError

JOBS = {
    "Start here": ("diagnose", "fix", "app"),
    "Check and compare datasets": ("check", "diff", "render", "report"),
    "See what a recipe teaches": ("coverage", "trace", "batch", "anchors"),
    "Check your own loader and model": ("audit", "evaluate"),
    "Write a new dataset": ("convert", "split", "tile", "pack"),
}
COMMANDS = {name: job for job, names in JOBS.items() for name in names}
COULD_NOT_RUN = 2

# Typer does not export this class, which is Click's in older releases and its own in newer ones.
_UsageError = cast(type[typer.BadParameter], typer.BadParameter.__base__)


def main(arguments: Sequence[str] | None = None) -> None:
    """Whatever stops a command ends in one line, so that exit status 1 only ever means a result."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_run(list(sys.argv[1:] if arguments is None else arguments)))
    except InspectorError as error:
        cause = str(error)
    except KeyboardInterrupt:
        cause = "interrupted"
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        cause = "the output was closed before its end"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except Exception as error:  # a bug, ours or a plugin's; Python's own status would be 1
        traceback.print_exc()
        cause = f"stopped by an unexpected {type(error).__name__}"
    errors.print(f"inspector: {plain(cause)}")
    sys.exit(COULD_NOT_RUN)


def program(names: Iterable[str] = COMMANDS) -> typer.Typer:
    cli = typer.Typer(
        add_completion=False, context_settings={"help_option_names": ["-h", "--help"]}
    )

    @cli.callback(invoke_without_command=True)
    def overview(
        show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        """See what a detector is really trained on. Without a command, this serves the app."""
        if show_version:
            print(f"inspector {version('inspector')}")
            raise typer.Exit

    for name in names:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        cli.command(name, rich_help_panel=COMMANDS[name])(command)
    return cli


def _run(arguments: list[str]) -> int:
    """The exit status. Typer's own runner would turn a closed pipe into status 1."""
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h", "--version"):
        _refuse_misspelt_command(arguments)
        arguments.insert(0, "app")
    # Only the chosen command is imported, so that `check` does not wait for Streamlit.
    chosen = [name for name in COMMANDS if name == arguments[0]]
    command = typer.main.get_command(program(chosen or COMMANDS))
    try:
        with command.make_context("inspector", arguments) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except _UsageError as error:
        manual = " ".join(["inspector", *chosen, "--help"])
        raise InspectorError(f"{error.format_message().rstrip('.')}; see `{manual}`") from error
    finally:
        sys.stdout.flush()
    return 0


def _refuse_misspelt_command(arguments: list[str]) -> None:
    """The app would take it for a dataset, and complain of that or of the command's flags."""
    if arguments and arguments[0].isalpha() and not Path(arguments[0]).exists():
        close = get_close_matches(arguments[0].lower(), COMMANDS, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "see `inspector --help`"
        raise InspectorError(f"{arguments[0]!r} is neither a command nor a path; {hint}")
