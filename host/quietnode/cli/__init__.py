"""The `quietnode` command: a thin skin over the Python API."""

import sys
from typing import NoReturn

import click

from quietnode.cli import boards, learning, measuring, station
from quietnode.cli.terminal import printable
from quietnode.errors import QuietnodeError

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="quietnode")
def quietnode() -> None:
    """Learn on a microcontroller, radio only the results, and prove it matches CPython.

    Start with `quietnode demo`. Exit status: 0 success, 1 parity mismatch, 2 bad usage or input,
    3 board or link failure.
    """


for module in (learning, boards, measuring, station):
    for command in module.COMMANDS:
        quietnode.add_command(command)


def main(arguments: list[str] | None = None) -> NoReturn:
    try:
        sys.exit(quietnode.main(arguments, prog_name="quietnode", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        sys.exit(bare.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except QuietnodeError as error:
        _fail(str(error), error.exit_status)
    except MemoryError:
        _fail("this computer ran out of memory: use fewer rows or --features", 2)
    except click.Abort:
        _fail("interrupted", _INTERRUPTED)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
