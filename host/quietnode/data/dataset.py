"""Rows of readings with their labels, however they were stored."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite readings, one row per sample, in the order of their source."""

    source: str
    features: tuple[str, ...]
    values: NDArray[np.float64]
    #: Each row's number among the source's data rows, from 1; skipped rows leave gaps.
    row_numbers: NDArray[np.int64]
    label: str | None = None
    #: Class names (str), or float64 when the label is a quantity to regress on.
    labels: NDArray | None = None
    skipped: int = 0
    #: Column name to the reason why it is not a feature.
    left_out: dict[str, str] = field(default_factory=dict)
    #: One-line remarks for the user, such as where the first skipped row is.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def continuous(self) -> bool:
        """Whether the label is a quantity rather than a class."""
        return self.labels is not None and self.labels.dtype.kind == "f"

    def take(self, rows: NDArray | slice) -> Self:
        """The chosen rows, with everything else unchanged."""
        return replace(
            self,
            values=self.values[rows],
            row_numbers=self.row_numbers[rows],
            labels=None if self.labels is None else self.labels[rows],
        )
