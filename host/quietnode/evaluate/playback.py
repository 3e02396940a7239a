"""A recording as the signal at a virtual board's sensor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from quietnode.board.virtual.wiring import RECORDING_REGISTER, Wiring
from quietnode.data import Dataset, from_arrays, read_dataset
from quietnode.data.encoding import Column, Encoding
from quietnode.errors import InputError
from quietnode.evaluate.alarms import check_truth
from quietnode.hardware.profiles import BoardProfile
from quietnode.hardware.sensors import SENSORS
from quietnode.node.config import sources_of
from quietnode.settings import NodeSettings
from quietnode.signals.window import window_features
from quietnode.signals.window_file import read_waveform, window_labels

# Stands in for the sensor. A built-in sensor still runs, so that a sample takes its real time.
_PLUGIN = """
from time import sleep_us
from machine import mem32
from quietfw import open_driver

COLUMNS = {columns!r}
NEXT = {register}
built_in = {built_in!r}
built_in = built_in and open_driver("quietfw.sensors", built_in, b"")
ignored = built_in and [0] * len(built_in.columns)

def read(readings):
    {pause}
"""


@dataclass(frozen=True)
class Playback:
    #: What the node's model gets, a row per sample.
    rows: Dataset
    #: How those rows become the integers that travel to the board.
    encoding: Encoding
    #: The ADC's counts, a row per window, if the recording is a waveform.
    windows: NDArray | None

    @classmethod
    def of(
        cls,
        data: Dataset | Path | str,
        encoding: Encoding | None,
        settings: NodeSettings,
        features: Sequence[str],
        missing: Sequence[str],
        truth: str | None,
    ) -> Self:
        """`data` has the model's features or, for the ADC, one column of counts."""
        if isinstance(data, Dataset):
            pass
        elif encoding:
            data = _read(Path(data), encoding, settings.sensor == "adc", missing, truth)
        else:
            data = read_dataset(
                data, no_label=True, features=features, missing=missing, truth=truth
            )
        check_truth(data, truth)
        if not encoding:
            return cls(replace(data, label=None, labels=None), _every_digit(data), None)
        if data.features == encoding.features or settings.sensor != "adc" or len(data.features) > 1:
            # This refuses rows with other features, before anything is built.
            encoding.readings(data)
            return cls(data, encoding, None)
        values = window_features(data.values, settings.adc)
        rows = from_arrays(
            values[:, sources_of(encoding, settings.adc.columns)], features=encoding.features
        )
        labels = window_labels(data, settings.adc) if encoding.classes else None
        rows = replace(rows, source=data.source, label=encoding.label, labels=labels)
        counts = data.values[: len(rows) * settings.adc.window].astype(int)
        return cls(rows, encoding, counts.reshape(len(rows), -1))

    def sensor(self, settings: NodeSettings, board: BoardProfile, folder: Path) -> str:
        """The `--sensor` to load."""
        if self.windows is not None:
            return "adc"
        encoding = self.encoding
        built_in = settings.sensor_config(board) if settings.sensor in SENSORS else None
        pause = (
            "built_in.read(ignored)" if built_in else f"sleep_us({round(1e6 * settings.reading_s)})"
        )
        source = _PLUGIN.format(
            columns=encoding.features, register=RECORDING_REGISTER, built_in=built_in, pause=pause
        )
        for place, (column, values) in enumerate(
            zip(encoding.columns, self.rows.values.T, strict=True)
        ):
            # This turns the model's integer, from the register, back into the file's unit.
            is_whole = (
                column.exponent >= 0 and (values == values.round()).all() and not column.offset
            )
            back = f"// {10**column.exponent}" if is_whole else f"/ {10.0**column.exponent!r}"
            offset = f" + {column.offset!r}" if column.offset else ""
            source += f"    readings[{place}] = mem32[NEXT] {back}{offset}\n"
        (folder / "recording.py").write_text(source, "utf-8")
        return str(folder / "recording.py")

    def connect(self, wiring: Wiring, starting: Callable[[], None]) -> None:
        """`starting` is called as each sample begins, and once more after the recording's end."""

        def numbers(table: NDArray) -> Iterator[int]:
            for row in table:
                starting()
                yield from row.tolist()
            starting()
            yield from repeat(0)

        if self.windows is None:
            wiring.recording = numbers(self.encoding.readings(self.rows))
        else:
            wiring.analog = numbers(self.windows)


def _every_digit(data: Dataset) -> Encoding:
    """All the digits that a board's floats hold, for a node that has yet to find its ranges."""
    usual = np.quantile(abs(data.values), 0.99, axis=0)
    largest = np.where(usual > 0, usual, abs(data.values).max(0))
    exponents = np.floor(np.log10(2**24 / np.where(largest > 0, largest, 1))).clip(-30, 10)
    pairs = zip(data.features, exponents.astype(int).tolist(), strict=True)
    return Encoding(tuple(Column(name, 0, exponent, 0, 1) for name, exponent in pairs))


def _read(
    path: Path, encoding: Encoding, may_be_waveform: bool, missing: Sequence[str], truth: str | None
) -> Dataset:
    try:
        return encoding.read(path, missing, truth)
    except InputError:
        for label in (encoding.label, "label", None) if may_be_waveform else ():
            with suppress(InputError):
                return read_waveform(path, None, label)
        raise
