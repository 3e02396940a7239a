"""Data sets from arrays in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quietnode.data.columns import Columns
from quietnode.data.dataset import Dataset
from quietnode.data.labels import Task
from quietnode.data.limits import MAX_CLASS_CHARACTERS, MAX_CLASSES
from quietnode.data.names import unique_names
from quietnode.data.table import TEXT, Table
from quietnode.data.training import check_feature_count, label_notes, read_labels
from quietnode.errors import InputError

_SOURCE = "arrays"
_ABSENT = ("None", "nan", "<NA>", "NaT")


def from_arrays(
    values: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    features: Sequence[str] | None = None,
    task: Task = "auto",
    truth: ArrayLike | None = None,
) -> Dataset:
    """Every row and column of `values`, shaped (samples, features). Gaps are refused."""
    readings = _readings(values)
    rows, width = readings.shape
    names = tuple(unique_names([""] * width) if features is None else features)
    if len(names) != width or len(set(names)) != width:
        raise InputError(f"{_SOURCE}: {width} columns; pass as many different names in features")
    dataset = Dataset(_SOURCE, names, readings, np.arange(1, rows + 1))
    if truth is not None:
        if np.shape(truth) != (rows,) or np.asarray(truth).dtype.kind not in "biuf":
            raise InputError(f"{_SOURCE}: pass truth as one number or bool for each of {rows} rows")
        dataset = replace(dataset, truth=np.not_equal(truth, 0))
    if labels is None:
        return dataset
    dataset = replace(dataset, label="target", labels=_labels(labels, dataset.row_numbers, task))
    return replace(dataset, notes=label_notes(dataset))


def _readings(values: ArrayLike) -> NDArray[np.float64]:
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex readings")
        readings = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{_SOURCE}: values must be real numbers, in rows of one length"
        ) from error
    if readings.ndim != 2 or not readings.size:
        raise InputError(
            f"{_SOURCE}: values have shape {readings.shape}; pass (samples, features), neither 0"
        )
    check_feature_count(_SOURCE, readings.shape[1])
    if not np.isfinite(readings).all():
        row, column = np.argwhere(~np.isfinite(readings))[0]
        raise InputError(
            f"{_SOURCE}: values[{row}, {column}] is {readings[row, column]}; drop or fill that row"
        )
    return readings + 0.0


def _labels(labels: ArrayLike, row_numbers: NDArray[np.int64], task: Task) -> NDArray:
    given = np.asarray(labels, object)
    if given.shape not in ((len(row_numbers),), (len(row_numbers), 1)):
        raise InputError(
            f"{_SOURCE}: labels have shape {given.shape}; "
            f"pass one for each of the {len(row_numbers)} rows"
        )
    cells = [
        label if isinstance(label, str) else "" if str(label) in _ABSENT else str(label)
        for label in given.flat
    ]
    if task != "value" and any(isinstance(label, str) for label in given.flat):
        # Unlike a file's cells, these were not typed: "NA" is a class, and "A" is not "a".
        if len(set(cells)) > MAX_CLASSES or max(map(len, cells)) > MAX_CLASS_CHARACTERS:
            raise InputError(
                f"{_SOURCE}: labels are over the limit of {MAX_CLASSES} classes of "
                f"{MAX_CLASS_CHARACTERS} characters each; merge or shorten them"
            )
        read = np.array(cells, np.str_)
    else:
        table = Table(
            _SOURCE, ["target"], True, [np.array(cells, TEXT)], row_numbers, line_word="row"
        )
        read = read_labels(Columns(table, ()), 0, task)
    gaps = np.isnan(read) if read.dtype.kind == "f" else read == ""
    if gaps.any():
        row = int(np.argmax(gaps))
        raise InputError(f"{_SOURCE}: labels[{row}] is {given.flat[row]!r}; drop or label that row")
    return read
