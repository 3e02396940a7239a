"""The `quietnode` command: a thin skin over the Python API."""

import os
import signal
import sys
from typing import Any, NoReturn

import click

from quietnode.cli import boards, learning, measuring, station
from quietnode.cli.terminal import printable
from quietnode.errors import InputError, QuietnodeError

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Click would exit with 1, which here means a parity mismatch.
        try:
            return super().invoke(ctx)
        except OSError as error:
            # What is still buffered would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            raise InputError(f"{error.filename or 'the output'}: {error.strerror}") from None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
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
    # A service manager's stop, or a lost terminal, is as orderly as Ctrl-C. nohup is respected.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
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
