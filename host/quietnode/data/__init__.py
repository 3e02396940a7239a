"""Data sets from the files that loggers and spreadsheets save, or from arrays."""

from quietnode.data.arrays import from_arrays
from quietnode.data.dataset import Dataset
from quietnode.data.labels import Task, class_names
from quietnode.data.limits import MAX_CELLS, MAX_CLASSES, MAX_FEATURES, MAX_FILE_BYTES
from quietnode.data.matching import read_like, read_test_set
from quietnode.data.split import hold_out
from quietnode.data.training import read_dataset

__all__ = [
    "MAX_CELLS",
    "MAX_CLASSES",
    "MAX_FEATURES",
    "MAX_FILE_BYTES",
    "Dataset",
    "Task",
    "class_names",
    "from_arrays",
    "hold_out",
    "read_dataset",
    "read_like",
    "read_test_set",
]
