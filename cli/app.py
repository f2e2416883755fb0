"""The entry point, and the one place where errors become messages and exit statuses."""

import sys

import typer

from jfrtool.cli.record import record
from jfrtool.cli.terminal import note
from jfrtool.formats.errors import JfrtoolError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _jfrtool() -> None:
    """Record a running program into JFR, and convert any JFR recording."""


app.command(context_settings={"allow_interspersed_args": False})(record)


def main() -> None:
    try:
        app()
    except JfrtoolError as error:
        note(f"jfrtool: {error}")
        sys.exit(error.exit_status)
