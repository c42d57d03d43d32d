"""The `inspector` command. With no subcommand, it serves the app."""

from __future__ import annotations

import io
import os
import sys
import traceback
from collections.abc import Container, Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, cast

import typer

from inspector.cli.terminal import errors, plain
from inspector.common.errors import InspectorError

# Each command is a function in the module of its name. `inspector --help` lists them from this
# table, because importing them takes ten times as long as printing it.
JOBS = {
    "Start here": {
        "diagnose": "Say what matters most, and what to do first.",
        "fix": "Write a new dataset with every safe fix applied.",
        "app": "Serve the app. This is the default command.",
    },
    "Check and compare datasets": {
        "check": "List everything that is wrong with a dataset.",
        "diff": "List what differs between two versions of a dataset.",
        "render": "Draw the labels on the images, as PNG files.",
        "report": "Write the findings and statistics as one HTML file.",
    },
    "See what a recipe teaches": {
        "coverage": "Say which objects are undertrained, and why.",
        "trace": "Follow one sample through a recipe.",
        "batch": "Rebuild the batch of one training step.",
        "anchors": "Fit a recipe's anchors to a dataset.",
    },
    "Check your own loader and model": {
        "audit": "Check that your own loader's labels lie on its pixels.",
        "evaluate": "Compare a model's predictions with the labels.",
    },
    "Write a new dataset": {
        "convert": "Write a dataset in another format.",
        "split": "Make splits that keep copies and video frames together.",
        "tile": "Cut the images into overlapping tiles.",
        "pack": "Write a dataset as a few large record shards.",
    },
}
COMMANDS = [name for summaries in JOBS.values() for name in summaries]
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


def program(loaded: Container[str] = COMMANDS) -> typer.Typer:
    """The whole command line. A command that is not `loaded` is only listed in the help."""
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

    for job, summaries in JOBS.items():
        for name, summary in summaries.items():
            declare = cli.command(name, short_help=summary, rich_help_panel=job)
            if name in loaded:
                declare(getattr(import_module(f"{__name__}.{name}"), name))
            else:
                declare(lambda: None)
    return cli


def _run(arguments: list[str]) -> int:
    """The exit status. Typer's own runner would turn a closed pipe into status 1."""
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h", "--version"):
        _refuse_misspelt_command(arguments)
        arguments.insert(0, "app")
    chosen = [name for name in COMMANDS if name == arguments[0]]
    command = typer.main.get_command(program(chosen))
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
