"""Reads a current meter's CSV export in blocks, because a trace can take gigabytes."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from quietnode.data.cells import folded, parse_number, quoted
from quietnode.errors import InputError

NORDIC = "Nordic Power Profiler"
JOULESCOPE = "Joulescope"
OTHER = "current meter"
#: The top of the Power Profiler Kit II's range.
_NORDIC_MOST_A = 1.0

_BLOCK_LINES = 20_000
_MAX_LINE_CHARACTERS = 1000
_MAX_TITLE_LINES = 50
#: Joulescope's waveform export puts the device before each signal, as in "JS220-001234.i".
#: Otii puts the device and "Main" before it.
_QUANTITIES = {
    "time": (r"(elapsed )?time ?(stamp)?|elapsed", "s"),
    "current": (r"((.+ )?main )?current|.+\.i", "a"),
    "voltage": (r"((.+ )?main )?voltage|.+\.v", "v"),
    "power": (r"((.+ )?main )?power|.+\.p", "w"),
    "charge": (r"((.+ )?main )?charge", "c"),
    "energy": (r"((.+ )?main )?energy", "j"),
}
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "\N{GREEK SMALL LETTER MU}": 1e-6, "n": 1e-9}
#: The unit is in brackets, or is the last word, as in current_mA or "time / s".
_HEADING = re.compile(
    r"#? ?(?P<name>.*?) ?(?:[(\[](?P<unit>.*)[)\]]|(?: in |[ /] ?)(?P<suffix>[munμ]?[savwcj]))?"
)
_UNIT_WORDS = {r"\bsec(ond)?s?\b": "s", r"\bamp(ere)?s?\b": "a", r"\bvolts?\b": "v"}
_SYMBOLS = {"t": "time", "i": "current"}
_PACKED_INPUTS = "d0-d7"

#: Arrays of equal length, by name: each quantity in SI units, "line", and each marker's level.
Samples = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class _Marker:
    column: int
    #: The place in a D0-D7 string, whose first character is D0; None for a column of its own.
    bit: int | None


class MeterExport:
    """An export whose header has been read. `channels` names the digital inputs wanted."""

    def __init__(self, source: str, file: TextIO, channels: dict[str, int]) -> None:
        self.source = source
        self.unreadable_lines = 0
        self.first_unreadable_line = 0
        self.ends_mid_line = False
        self._lines: Iterator[str] = iter(lambda: file.readline(_MAX_LINE_CHARACTERS), "")
        self._line, self._separator, headings = self._find_header()
        names = [name for name, _ in headings]
        self.meter = _meter(headings)
        self.peak_a = 0.0
        self._width = len(names)
        #: Each quantity's column, and the factor from its unit to SI.
        self.quantities = self._find_quantities(headings)
        found = {role: _find_marker(names, channel) for role, channel in channels.items()}
        self.markers = {role: marker for role, marker in found.items() if marker}

    def blocks(self) -> Iterator[Samples]:
        """Samples in order, without those that the meter marked as lost."""
        while lines := list(islice(self._lines, _BLOCK_LINES)):
            numbered = np.arange(len(lines), dtype=np.float64) + self._line + 1
            self._line += len(lines)
            # A spreadsheet may have saved the export again, with decimal commas.
            has_commas = self._separator != "," and any("," in line for line in lines)
            try:
                samples = self._parse_plain(lines, has_commas)
            except ValueError:
                samples = self._parse_each(lines, "," if has_commas else ".")
            is_whole = np.logical_and.reduce([np.isfinite(values) for values in samples.values()])
            for row in np.flatnonzero(~is_whole):
                if lines[row].strip(" \t\n,;"):
                    self.unreadable_lines += 1
                    self.first_unreadable_line = self.first_unreadable_line or int(numbered[row])
            self.ends_mid_line = bool(is_whole[-1]) and not lines[-1].endswith("\n")
            if is_whole.any():
                self.peak_a = max(self.peak_a, np.abs(samples["current"][is_whole]).max())
                samples["line"] = numbered
                yield {name: values[is_whole] for name, values in samples.items()}

    def range_notes(self) -> Iterator[str]:
        if self.meter == NORDIC and self.peak_a > _NORDIC_MOST_A:
            yield (
                f"the trace reaches {self.peak_a:.3g} A, beyond the {_NORDIC_MOST_A:g} A that a "
                f"{NORDIC} can measure; such samples are counted, so measure again"
            )

    def _find_header(self) -> tuple[int, str, list[tuple[str, str]]]:
        for number, line in enumerate(islice(self._lines, _MAX_TITLE_LINES), 1):
            separator = max(",;\t", key=line.count)
            cells = (folded(cell).strip('"') for cell in line.rstrip(",; \t\n").split(separator))
            headings = list(map(_name_and_unit, cells))
            if all(
                any(re.fullmatch(_QUANTITIES[quantity][0], name) for name, _ in headings)
                for quantity in ("time", "current")
            ):
                return number, separator, headings
        raise InputError(
            f"{self.source}: no header with time and current; "
            "name both columns with their units, as in Timestamp(ms),Current(uA)"
        )

    def _find_quantities(self, headings: list[tuple[str, str]]) -> dict[str, tuple[int, float]]:
        found = {}
        for quantity, (pattern, base_unit) in _QUANTITIES.items():
            scales = {prefix + base_unit: scale for prefix, scale in _PREFIXES.items()}
            if self.meter == JOULESCOPE or (quantity == "time" and self._starts_with_date()):
                scales[""] = 1.0
            for column, (name, unit) in enumerate(headings):
                if not re.fullmatch(pattern, name):
                    continue
                if quantity in found:
                    raise InputError(f"{self.source}: two {quantity} columns; export one device")
                if unit not in scales:
                    raise InputError(
                        f"{self.source}: the unit of {quoted(name)} is not known; "
                        "give the units in the header, as in time_ms,current_mA,voltage_V"
                    )
                found[quantity] = column, scales[unit]
        return found

    def _starts_with_date(self) -> bool:
        """Dates need no unit."""
        first = next(self._lines, "")
        self._lines = chain(filter(None, [first]), self._lines)
        return bool(re.search(r"\d{4}-\d\d-\d\d[T ]\d", first.split(self._separator)[0]))

    def _parse_plain(self, lines: Sequence[str], has_commas: bool) -> Samples:
        """The fast path; raises ValueError if any line needs a closer look."""
        text = "".join(lines)
        if text.count(self._separator) != len(lines) * (self._width - 1):
            raise ValueError("lines of another width")
        if has_commas:
            if "." in text:
                raise ValueError("thousands separators")
            lines = [line.replace(",", ".") for line in lines]
        columns = [column for column, _ in self.quantities.values()]
        columns += [marker.column for marker in self.markers.values()]
        fields = [(name, "f8") for name in self.quantities] + [(m, "U16") for m in self.markers]
        table = np.loadtxt(
            lines, fields, delimiter=self._separator, usecols=columns, comments=None, ndmin=1
        )
        if len(table) != len(lines):
            raise ValueError("blank lines")
        samples = {name: table[name] * scale for name, (_, scale) in self.quantities.items()}
        for role, marker in self.markers.items():
            states, where = np.unique(table[role], return_inverse=True)
            samples[role] = np.array([_level(str(state), marker) for state in states])[where]
        return samples

    def _parse_each(self, lines: Sequence[str], decimal_mark: str) -> Samples:
        samples = {
            name: np.full(len(lines), np.nan) for name in chain(self.quantities, self.markers)
        }
        for row, line in enumerate(lines):
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=self._separator))]
            if len(cells) < self._width or any(cells[self._width :]):
                continue
            for name, (column, scale) in self.quantities.items():
                samples[name][row] = _value(cells[column], decimal_mark) * scale
            for role, marker in self.markers.items():
                samples[role][row] = _level(cells[marker.column], marker)
        return samples


def _name_and_unit(cell: str) -> tuple[str, str]:
    spaced = cell.replace("_", " ")
    for word, symbol in _UNIT_WORDS.items():
        spaced = re.sub(word, symbol, spaced)
    match = _HEADING.fullmatch(spaced)
    name, unit = (match["name"], match["unit"] or match["suffix"] or "") if match else (cell, "")
    return _SYMBOLS.get(name, name) if unit else name, unit


def _meter(headings: list[tuple[str, str]]) -> str:
    """Only a Joulescope's own headings mean SI units without saying so."""
    names = [name for name, _ in headings]
    if names[:6] == list(_QUANTITIES) or any(name.endswith(".i") for name in names):
        return JOULESCOPE
    return NORDIC if headings[:2] == [("timestamp", "ms"), ("current", "ua")] else OTHER


def _find_marker(names: list[str], channel: int) -> _Marker | None:
    own_column = re.compile(rf"d{channel}|gpi ?{channel}|.+\.{channel}")
    for column, name in enumerate(names):
        if own_column.fullmatch(name):
            return _Marker(column, None)
    return _Marker(names.index(_PACKED_INPUTS), channel) if _PACKED_INPUTS in names else None


def _level(cell: str, marker: _Marker) -> float:
    """The share of a sample during which the input was high.

    Nordic writes X if the input was both high and low, and - if it has no level.
    """
    state = cell.strip('" ').replace(",", ".")
    if marker.bit is not None:
        # A spreadsheet saves 01000000 without its leading zero.
        state = state.removesuffix(".0").rjust(8, "0")[marker.bit]
    if state in ("", "-", "X"):
        return 0.5 if state == "X" else 0.0
    return float(np.clip(_value(state), 0, 1))


def _value(cell: str, decimal_mark: str = ".") -> float:
    """A number, or the Unix time of Joulescope's UTC format; NaN for anything else."""
    if number := parse_number(cell):
        return np.nan if number.unit else number.value(decimal_mark)
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
