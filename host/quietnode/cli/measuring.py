"""The commands that turn real signals into figures: record, features and energy."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import msgspec

from quietnode import sensing
from quietnode.calibration import calibrated
from quietnode.cli import options, terminal
from quietnode.cli.options import FILE, Number
from quietnode.errors import InputError
from quietnode.files import check_outputs, csv_bytes, write_atomically
from quietnode.profiles import board_profile, radio_profile
from quietnode.recording import Recording
from quietnode.trace import Phase, integrate
from quietnode.waveform import AdcSettings
from quietnode.waveform_file import features_of_file
from quietnode.wording import figure


@options.WINDOW
@options.BOARD
@click.command()
@click.argument("output", metavar="OUT.csv", type=FILE)
@click.option("--rows", type=click.IntRange(1, 10_000_000), default=100, help="Default: 100.")
@click.option("--sensor", default="adc", help="adc (default) or a plug-in's .py file.")
@click.option("--period", type=Number(0, 86_400), default=0, help="Seconds between rows.")
@click.option("--label", default="", help="Write this class beside each row.")
def record(output: Path, rows: int, period: float, label: str, **flags: Any) -> None:
    """Add a board's readings to a CSV file.

    What was recorded is kept even if the recording is interrupted.
    """
    check_outputs([output], options.named_files(flags))
    adc = AdcSettings(**options.WINDOW.given(flags))
    recording = Recording(output, label)
    try:
        with options.board_from(flags) as board:
            sensing.record(
                board, rows, recording.add, sensor=flags["sensor"], adc=adc, period_s=period
            )
    finally:
        recording.save()
    click.echo(f"Added {rows:,} rows to {output}.")


@options.WINDOW
@click.command()
@click.argument("waveform", type=FILE)
@click.argument("output", metavar="OUT.csv", type=FILE)
@click.option("--column", help="The column of 12-bit ADC counts, if there are several.")
@click.option("--label", help="A column of classes to carry over.")
def features(
    waveform: Path, output: Path, column: str | None, label: str | None, **flags: Any
) -> None:
    """Compute a node's features from a waveform."""
    check_outputs([output], [waveform])
    if not flags["rate_hz"]:
        raise InputError(
            "give the recording's samples a second with --rate; the node needs the same"
        )
    header, rows = features_of_file(
        waveform, AdcSettings(**options.WINDOW.given(flags)), column, label
    )
    write_atomically(output, csv_bytes(header, rows))
    click.echo(f"Wrote {len(rows):,} windows to {output}.")


@options.JSON
@click.command()
@click.argument("path", metavar="TRACE", type=FILE)
@click.option("--voltage", type=float, help="The supply's, if the trace has none.")
@click.option("--compute-channel", default=0, help="The meter's input for that marker. Default: 0.")
@click.option("--transmit-channel", default=1, help="Default: 1.")
@click.option("--calibrate", type=FILE, help="Write a board file with the measured currents.")
@click.option("--board", default="pico", help="The board file to start from. Default: pico.")
@click.option("--radio", default="lora-sf7", help="The radio that was measured. Default: lora-sf7.")
def energy(
    path: Path, voltage: float | None, calibrate: Path | None, json: bool, **flags: Any
) -> None:
    """Integrate a current meter's trace.

    Reads CSV exports of the Nordic Power Profiler and the Joulescope.
    """
    board, radio = flags.pop("board"), flags.pop("radio")
    check_outputs([calibrate], [path, Path(board), Path(radio)])
    trace = integrate(path, voltage, **flags)
    if calibrate:
        profile = calibrated(board_profile(board), radio_profile(radio), trace)
        write_atomically(calibrate, msgspec.toml.encode(profile))
        terminal.note(f"pass --board {calibrate} for reports that rest on these currents")
    for text in trace.notes:
        terminal.note(text)
    if json:
        terminal.show_json(asdict(trace))
        return
    click.echo(f"Measured by a {trace.meter}: {trace.samples:,} samples at {trace.voltage:.3g} V\n")
    parts = [*trace.phases.items(), ("all", Phase(trace.seconds, trace.joules, trace.mean_ma))]
    rows = [[name, *map(figure, (part.seconds, part.mean_ma, part.joules))] for name, part in parts]
    terminal.show_table([["Phase", "seconds", "mean mA", "joules"], *rows])


COMMANDS = (record, features, energy)
