"""The time between a log's rows, from its time column."""

import re
import warnings

import numpy as np
from dateutil import parser

from quietnode.data.columns import Columns
from quietnode.data.names import words_of
from quietnode.data.roles import TIMESTAMP, epoch_unit_s, reason_to_leave_out

_ROWS_READ = 1000
_LEAP = 2.5
_UNITS_S = {
    r"ns|nanos(econds)?": 1e-9,
    r"[uμ]s|micros(econds)?": 1e-6,
    r"ms|millis(econds)?": 1e-3,
    r"s|secs?|seconds?": 1,
    r"min|minutes": 60,
}


def period_of(columns: Columns, others: list[int]) -> float | None:
    """In seconds, from the first of the `others` columns that is a time in a known unit."""
    for index in others:
        if reason_to_leave_out(columns, index) == TIMESTAMP:
            times = _seconds(columns, index)
            steps = np.abs(np.diff(times[np.isfinite(times)]))
            if steps.any():
                # The mean undoes the rounding of the times. Pauses in the log are left out of it.
                return float(steps[steps <= 3 * np.median(steps[steps > 0])].mean())
    return None


def pauses_of(columns: Columns, others: list[int]) -> np.ndarray:
    """The rows, from 0, before which the first time column leaps or goes back."""
    for index in others:
        if reason_to_leave_out(columns, index) == TIMESTAMP:
            steps = np.abs(np.diff(_ticks(columns, index)))
            known = steps[np.isfinite(steps)]
            # Measuring against the longer steps allows for rounded times, and for jitter.
            if len(known) and (usual := np.quantile(known, 0.99)):
                return np.flatnonzero(steps > _LEAP * usual) + 1
    return np.empty(0, np.intp)


def _ticks(columns: Columns, index: int) -> np.ndarray:
    """A time for each row, in any unit. None at all, if they are neither numbers nor ISO dates."""
    if columns.kinds[index] != "time":
        return columns.parsed(index).values
    try:
        # NumPy warns of time zones, which do not matter to a difference.
        with warnings.catch_warnings(action="ignore"):
            moments = np.array(columns.table.columns[index].tolist(), "datetime64[us]")
        return (moments - moments[:1]) / np.timedelta64(1, "us")
    except ValueError:
        return np.empty(0)


def _seconds(columns: Columns, index: int) -> np.ndarray:
    if columns.kinds[index] == "time":
        try:
            moments = list(
                map(parser.parse, filter(None, columns.table.columns[index][:_ROWS_READ]))
            )
            return np.array([(moment - moments[0]).total_seconds() for moment in moments])
        except (ValueError, OverflowError, TypeError):
            return np.empty(0)
    parsed = columns.parsed(index)
    values = parsed.values[~np.isnan(parsed.values)]
    words = [*parsed.units, *words_of(columns.table.names[index])]
    named = (unit for name, unit in _UNITS_S.items() for word in words if re.fullmatch(name, word))
    # A clock that counts in anything finer than seconds has no fractions.
    unit = next(named, None) or epoch_unit_s(values) or (1 if (values % 1).any() else np.nan)
    return (values - values[:1]) * unit
