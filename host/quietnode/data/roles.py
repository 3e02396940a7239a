"""Which columns are readings, and which only say when or where a row was logged."""

import re

import numpy as np
from numpy.typing import NDArray

from quietnode.data.cells import folded
from quietnode.data.columns import Columns
from quietnode.data.names import words_of

TIMESTAMP = "timestamp"
COUNTER = "row counter"
CONSTANT = "constant"
_BY_KIND = {"time": TIMESTAMP, "word": "text", "gap": "empty"}

_DATE_NAME = re.compile(r"\b(time ?stamp|date ?time|date|datum|epoch|unix ?(time)?|utc)\b")
_CLOCK_NAME = re.compile(
    r"\b(time|zeit|ts|uptime|elapsed|millis|micros|ticks?|clock)\b"
    r"|^(t )?(secs?|seconds|ms|us|milliseconds|minutes)$|^t s$"
)
_METER_NAME = re.compile(r"\b(energy|[km]? ?(wh|varh|vah)|m?ah|joules|volume|pulses)\b")
_INDEX_NAME = re.compile(
    r"^(column1|unnamed 0|row names)$"
    r"|(^| )(id|idx|index|row|no|nr|num|number|seq|sequence|record|sample|#)$"
)
_PLAIN_INDEX_NAME = re.compile(r"(row |sample |record )?(id|idx|index)|row( names)?|unnamed 0")
#: Unix times from 2001 to 2039, in seconds.
_EPOCH_RANGE = (1e9, 2.2e9)
#: "Nearly all" leaves room for dropped rows, restarts and clock corrections.
_NEARLY_ALL = 0.9
_FEW_ROWS = 10
_MANY_ROWS = 100


def reason_to_leave_out(columns: Columns, index: int) -> str | None:
    """Why a column should not be a feature unless asked for; None for a reading."""
    if reason := _BY_KIND.get(columns.kinds[index]):
        return reason
    table = columns.table
    if _is_date_part(table.names[index]) and sum(map(_is_date_part, table.names)) >= 3:
        return TIMESTAMP
    parsed = columns.parsed(index)
    values = parsed.values[~np.isnan(parsed.values)]
    if (len(values) + len(parsed.words)) * 2 < len(parsed.values) - len(table.broken):
        return "mostly gaps"
    if len(values) > 1 and values.min() == values.max():
        return CONSTANT
    return bookkeeping_role(table.names[index], values)


def bookkeeping_role(name: str, values: NDArray[np.float64]) -> str | None:
    """TIMESTAMP, COUNTER or None. Rising values are not enough, as an energy total rises too."""
    words = " ".join(words_of(name))
    if _DATE_NAME.search(words):
        return TIMESTAMP
    if len(values) < 3 or _METER_NAME.search(words):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.diff(values)
        # Some loggers put the newest row first.
        steps = steps if np.sum(steps > 0) >= np.sum(steps < 0) else -steps
        usual_step = np.median(steps)
        is_regular = usual_step > 0 and _nearly_all(abs(steps - usual_step) <= usual_step / 10)
    rises = np.sum(steps > 0)
    is_ordered = rises >= _NEARLY_ALL * max(int(np.sum(steps != 0)), min(len(steps), _FEW_ROWS))
    is_whole = bool(np.all(values == np.round(values)))
    is_long = len(values) >= _FEW_ROWS

    if _CLOCK_NAME.search(words) and (is_ordered or epoch_unit_s(values)):
        return TIMESTAMP
    if epoch_unit_s(values) and (is_regular or (is_ordered and words in ("t", "column1"))):
        return TIMESTAMP
    if is_whole and _nearly_all(steps == 1):
        # An hour of the day also counts up, but over few values.
        distinct = len(np.unique(values))
        starts_a_count = values.min() in (0, 1) and is_long and distinct == len(values)
        if starts_a_count or distinct >= _MANY_ROWS or _INDEX_NAME.search(words):
            return COUNTER
    # These names count as times only with evenly spaced values, because "t" may be a temperature,
    # "s" an apparent power, and an unnamed column anything.
    if is_regular and is_long and (words in ("t", "s") or (words == "column1" and is_whole)):
        return TIMESTAMP
    if is_whole and _INDEX_NAME.search(words) and len(np.unique(values)) == len(values):
        is_shuffled_count = is_long and values.max() < values.min() + 2 * len(values)
        rises_under_name = is_ordered and words != "column1"
        if rises_under_name or is_shuffled_count or _PLAIN_INDEX_NAME.fullmatch(words):
            return COUNTER
    return None


def only_rises(values: NDArray[np.float64]) -> bool:
    """Whether a reading rises in every row, and so may be a clock despite its name."""
    return len(values) >= _FEW_ROWS and bool(np.all(values[1:] > values[:-1]))


def _is_date_part(name: str) -> bool:
    return folded(name) in ("year", "month", "day", "hour", "minute", "second")


def _nearly_all(flags: NDArray[np.bool_]) -> bool:
    return bool(flags.mean() >= _NEARLY_ALL)


def epoch_unit_s(values: NDArray[np.float64]) -> float | None:
    """The unit in which these would be Unix times of this century, if there is one."""
    first, last = _EPOCH_RANGE
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if len(values) and _nearly_all((values >= first / unit) & (values <= last / unit)):
            return unit
    return None
