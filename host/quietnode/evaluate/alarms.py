"""How well a model's alarms match the faults that a recording is known to hold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quietnode.data import Dataset
from quietnode.errors import InputError

_DAY_S = 86_400


def check_truth(test: Dataset, name: str | None) -> None:
    if name is not None and test.truth is None:
        raise InputError(f"{test.source}: no column {name!r} for --truth")


def runs_of(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and the end, just past its last row, of each unbroken run."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def alarm_scores(
    truth: NDArray[np.bool_], alarms: NDArray[np.bool_], period_s: float
) -> dict[str, Any]:
    """The first three count rows, as benchmarks do. The rest count events, as people do."""
    hits, faults, healthy = int(np.sum(truth & alarms)), int(truth.sum()), int(np.sum(~truth))
    events = runs_of(truth)
    delays = [int(alarms[start:end].argmax()) for start, end in events if alarms[start:end].any()]
    # An alarm that only outlasts its fault is not a false one.
    false_alarms = sum(not truth[start:end].any() for start, end in runs_of(alarms))
    return {
        "f1": _share(2 * hits, faults + int(alarms.sum())),
        "false_alarm_rate": _share(int(alarms.sum()) - hits, healthy),
        "missed_rate": _share(faults - hits, faults),
        "always_alarming_f1": 2 * faults / (faults + len(truth)),
        "events": len(events),
        "events_caught": len(delays),
        "delay_samples": _share(sum(delays), len(delays)),
        "false_alarms": false_alarms,
        "false_alarms_per_day": _share(false_alarms * _DAY_S, healthy * period_s),
        "period_s": period_s,
    }


def alarm_warnings(scores: dict[str, Any]) -> list[str]:
    if scores["events"] and scores["f1"] <= scores["always_alarming_f1"]:
        return ["its alarms score no better than always alarming"]
    return []


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
