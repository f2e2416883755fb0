"""The table of commands, and the one place where errors become messages and exit statuses."""

import importlib
import io
import os
import sys
from typing import Annotated, Any, NoReturn

import typer

from jfrtool.cli.terminal import note
from jfrtool.formats.errors import JfrtoolError

# Each is the function of that name in the module of that name, with typer's settings for it.
_COMMANDS: dict[str, tuple[str, dict[str, Any]]] = {
    "record": ("record", {"allow_interspersed_args": False}),
    "convert": ("convert", {}),
    "info": ("info", {}),
    "print": ("print_events", {}),
    "diff": ("diff", {}),
    "scrub": ("scrub", {}),
    "symbolize": ("symbolize", {}),
    "stacks": ("stacks", {}),
    "control": ("control", {}),
    "events": ("events", {}),
    "path": ("path", {}),
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"jfrtool {version('jfrtool')}")
        raise typer.Exit


def _jfrtool(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Record a running program into JFR, and convert any JFR recording."""


def _app(first_argument: str) -> typer.Typer:
    """Loads only the command that is run, as start-up is most of a small conversion."""
    app = typer.Typer(
        callback=_jfrtool,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        function, settings = _COMMANDS[name]
        module = importlib.import_module(f"jfrtool.cli.{function}")
        app.command(name, context_settings=settings)(getattr(module, function))
    return app


def _fail(message: str, status: int) -> NoReturn:
    note(f"jfrtool: {message}")
    sys.exit(status)


def run(arguments: list[str]) -> None:
    sys.stderr = sys.stderr or io.StringIO()  # If it is closed, `print` would use stdout.
    try:
        app = _app(arguments[0] if arguments else "")
        sys.exit(app(None if arguments else ["--help"], standalone_mode=False))
    except JfrtoolError as error:
        _fail(str(error), error.exit_status)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)", error.exit_code)
    except OverflowError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("out of memory; select less with --from, --to or --thread", 1)
    except OSError as error:
        _fail(
            f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error), 1
        )
