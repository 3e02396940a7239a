"""The commands that learn or classify: demo, run, train and push."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from quietnode import demo as demos
from quietnode import jobs, wording
from quietnode.cli import options, terminal
from quietnode.cli.options import FILE, Flags
from quietnode.data import Dataset, read_dataset, read_test_set
from quietnode.files import check_outputs, write_atomically
from quietnode.options import MODELS, Options
from quietnode.outcome import Outcome
from quietnode.settings import NodeSettings

_MISMATCH = 1
_TEST = click.option("--test", type=FILE, help="Rows to classify. Default: the last 30% of TRAIN.")


@options.JSON
@options.OUTPUT
@options.BOARD
@click.command()
@click.option("--field", is_flag=True, help="Deploy a node and hear it through a base station.")
@click.option("--model", type=click.Choice(MODELS), default="som", help="Default: som.")
def demo(field: bool, model: str, **flags: Any) -> int:
    """See it all work, on synthetic mains data."""
    _check_outputs(flags)
    if not field:
        with options.board_from(flags) as board:
            return _present(demos.demo(board, model), flags)
    port = flags["port"] or "sim"
    outcome, heard = demos.field_demo(port, flags["image"], model, terminal.progress_bar)
    _present(outcome, flags, {"board": {"kind": port}, "field": asdict(heard)})
    if not flags["json"]:
        basis = "A simulated" if port == "sim" else "An emulated"
        click.echo(f"\n{basis} Pico boots alone and reads the waveform. The base station hears:\n")
        events = [[str(r.position), str(r.result), r.status] for r in heard.records]
        terminal.show_table([["Window", "result", "status"], *events])
        verdict = "equal" if heard.stream_matches else "DIFFER FROM"
        click.echo(
            f"\n{heard.sent} packets sent, {heard.received} accepted; "
            f"the decoded classes of all {heard.windows} windows {verdict} CPython's."
        )
    return 0 if heard.stream_matches else _MISMATCH


@options.JSON
@options.OUTPUT
@options.BATTERY
@options.POLICY
@options.MODEL
@options.MISSING
@options.DATA
@options.BOARD
@click.command()
@click.argument("training", metavar="TRAIN", type=FILE)
@_TEST
@click.option(
    "--corrupt-weight",
    type=click.IntRange(0, 1 << 24),
    help="Flip a bit of it, to see parity fail.",
)
def run(training: Path, test: Path | None, corrupt_weight: int | None, **flags: Any) -> int:
    """Learn and classify on a board, and check it.

    Flashes the board if need be, compares every result and weight with CPython's, and reports
    packets and energy. The model that the board stores is left alone.
    """
    settings = NodeSettings().changed(**options.POLICY.given(flags))
    data, test_data, choices = _read(training, test, flags)
    battery = options.BATTERY.given(flags)
    with options.board_from(flags) as board:
        outcome = jobs.run(
            board, data, test_data, choices, settings, corrupt_weight=corrupt_weight, **battery
        )
    return _present(outcome, flags)


@options.JSON
@options.OUTPUT
@options.MODEL
@options.MISSING
@options.DATA
@click.command()
@click.argument("training", metavar="TRAIN", type=FILE)
@_TEST
def train(training: Path, test: Path | None, **flags: Any) -> int:
    """Learn the same model on CPython alone."""
    return _present(
        jobs.train(*_read(training, test, flags), progress=terminal.progress_bar), flags
    )


@options.JSON
@options.OUTPUT
@options.BATTERY
@options.POLICY
@options.MISSING
@options.BOARD
@click.command()
@click.argument("data", type=FILE)
def push(data: Path, **flags: Any) -> int:
    """Classify a file with the board's stored model.

    Checks parity too. Report settings default to those stored with the model.
    """
    _check_outputs(flags, data)
    changes = options.POLICY.given(flags) | options.BATTERY.given(flags)
    with options.board_from(flags) as board:
        outcome = jobs.push(board, data, missing=flags["missing"], **changes)
    return _present(outcome, flags)


def _check_outputs(flags: Flags, *inputs: Path | None) -> None:
    check_outputs(options.OUTPUT.given(flags).values(), [*inputs, *options.named_files(flags)])


def _read(
    training: Path, test: Path | None, flags: Flags
) -> tuple[Dataset, Dataset | None, Options]:
    _check_outputs(flags, training, test)
    choices, missing = Options(**options.MODEL.given(flags)), flags["missing"]
    for _ in terminal.progress_bar([training], 1, "Reading"):
        data = read_dataset(
            training,
            missing=missing,
            keep_constant=bool(choices.filter),
            **options.DATA.given(flags),
        )
    return data, read_test_set(test, data, missing) if test else None, choices


def _present(outcome: Outcome, flags: Flags, more: dict[str, Any] | None = None) -> int:
    if flags["save"]:
        outcome.model.save(flags["save"])
    if flags["predictions"]:
        write_atomically(flags["predictions"], outcome.predictions_csv())
    if flags["report"]:
        outcome.save_report(flags["report"])
    summary = outcome.summary()
    for text in summary["notes"]:
        terminal.note(text)
    if flags["json"]:
        terminal.show_json(summary | (more or {}))
    else:
        terminal.show_facts(wording.facts(summary))
        if outcome.board:
            terminal.show_facts([("Energy", wording.energy_heading(summary))])
            click.echo()
            terminal.show_table(wording.energy_table(summary))
            click.echo()
            terminal.show_facts(wording.energy_verdicts(summary))
    if outcome.board and (mismatch := outcome.board.parity.first_mismatch):
        click.echo(f"Error: parity failed: {terminal.printable(mismatch)}", err=True)
        return _MISMATCH
    return 0


COMMANDS = (demo, run, train, push)
