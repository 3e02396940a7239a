"""From a training set and options to a model's spec, and the order in which it sees the rows."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from quietcore.formats.spec import CAPPED_HIGH, CAPPED_LOW, CAPPED_READING
from quietcore.formats.spec_writer import pack_spec
from quietcore.model_learning import LearningModel
from quietcore.watch_plan import MOST_ROWS, is_kept, plan_feature
from quietnode.data import Dataset
from quietnode.data.encoding import Encoding
from quietnode.data.ranges import has_telling_gap, knots
from quietnode.errors import InputError
from quietnode.learners import LEARNERS
from quietnode.learners.base import Blueprint
from quietnode.signals.frame_filter import filter_settings
from quietnode.signals.front_end import FrontEnd
from quietnode.signals.scaling import knot_levels, scale_table
from quietnode.signals.windows import front_end_of
from quietnode.training.alarm import AlarmSettings
from quietnode.training.options import Options

# A rare class is shown until it has about this share of an equal part of the rows.
_RARE_SHARE = 0.5
_ROWS_AT_A_BOUND = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """All that training needs. The same plan gives the same model, wherever it runs."""

    packed_spec: bytes
    encoding: Encoding
    #: The training rows: readings, then the target.
    rows: NDArray[np.int32]
    #: The rows of one epoch, by number. Those of a rare class are in it several times.
    deck: NDArray[np.intp]
    seed: int
    phases: tuple[int, ...]
    alarm: AlarmSettings
    front_end: FrontEnd | None

    @classmethod
    def make(cls, data: Dataset, options: Options) -> Self:
        encoding = Encoding.fit(data, one_range=bool(options.filter))
        front_end = front_end_of(data)
        encoding = _taking_integers_of(front_end, encoding) if front_end else encoding
        targets = encoding.targets(data)
        deck = _deck(targets) if encoding.classes else np.arange(len(data))
        side = math.isqrt(len(data.features))
        template = (
            filter_settings(options.filter, options.frame or (side, side)) if options.filter else []
        )
        try:
            blueprint = LEARNERS[options.model].plan(data, options)
            if options.filter:
                # The pixels of a frame keep their places, and are all scaled alike.
                blueprint = replace(
                    blueprint, sorts_features=False, bends_features=False, smoothing_bits=0
                )
            channels, segments = _scale_table(data, encoding, targets, blueprint)
            packed = pack_spec(
                channels,
                blueprint.settings,
                template,
                segments,
                _watch(data, encoding, blueprint.smoothing_bits),
                kind=blueprint.kind,
                classes=len(encoding.classes or ()),
                rows=len(deck),
                steps=blueprint.steps,
                seed=options.seed,
                capped=_capped(data),
                commonest=int(np.bincount(targets).argmax()) + 1 if encoding.classes else 0,
            )
            core = LearningModel(packed)
        except MemoryError as error:
            raise too_big("any board", error) from None
        except (OverflowError, struct.error):
            raise InputError("an option is far too large: see --help for its range") from None
        except ValueError as error:
            raise InputError(str(error)) from None
        size = 2 * len(core.learner.state)
        if size > (options.max_bytes or size):
            raise TooBigError(
                f"the model takes {size:,} bytes, which is over --max-bytes: raise that, "
                "or choose a smaller size or fewer --features"
            )
        rows = np.column_stack([encoding.readings(data), targets])
        return cls(
            packed,
            encoding,
            rows,
            deck,
            options.seed,
            core.phases,
            AlarmSettings.taken_from(dict(vars(options))),
            front_end,
        )

    @property
    def steps(self) -> int:
        return sum(self.phases)

    def lessons(self) -> Iterator[int]:
        """Which row each training step takes. Each epoch of each phase is shuffled afresh."""
        # RandomState's stream is frozen across NumPy releases; Generator's is not.
        random = np.random.RandomState(self.seed)
        for length in self.phases:
            for done in range(0, length, len(self.deck)):
                yield from random.permutation(self.deck)[: length - done].tolist()


class TooBigError(InputError):
    pass


def too_big(board: str, cause: object) -> TooBigError:
    return TooBigError(
        f"the model is too big for {board} ({cause}): try a smaller --map or fewer --features"
    )


def _deck(targets: NDArray) -> NDArray[np.intp]:
    counts = np.bincount(targets)
    # A class of one or two rows is more likely a slip than a class worth favouring.
    wanted = np.where(counts > 2, _RARE_SHARE * len(targets) / len(counts), 0)
    repeats = np.maximum(np.rint(wanted / np.maximum(counts, 1)), 1).astype(int)
    return np.repeat(np.arange(len(targets)), repeats[targets])


def _capped(data: Dataset) -> int:
    """An end of a quantity's range that several rows share, such as 0 W, is a true answer."""
    if data.labels is None or not data.continuous:
        return 0
    ends = {CAPPED_LOW: data.labels.min(), CAPPED_HIGH: data.labels.max()}
    open_ends = (bit for bit, end in ends.items() if np.sum(data.labels == end) < _ROWS_AT_A_BOUND)
    return CAPPED_READING + sum(open_ends)


def _taking_integers_of(front_end: FrontEnd, encoding: Encoding) -> Encoding:
    """Its readings are then the front end's own integers, which a node need not convert."""
    decimals = dict(zip(front_end.features, front_end.decimals, strict=True))
    columns = []
    for column in encoding.columns:
        # A whole step must lie within the range.
        high = max(column.high, column.low + 2 / 10.0 ** decimals[column.name])
        columns.append(replace(column, offset=0.0, exponent=decimals[column.name], high=high))
    return replace(encoding, columns=tuple(columns))


def _watch(data: Dataset, encoding: Encoding, smoothing_bits: int) -> list[int]:
    if not smoothing_bits:
        return []
    kept = [row for row in range(len(data)) if is_kept(row, len(data), MOST_ROWS)]
    words = [smoothing_bits]
    for column, values in zip(encoding.columns, data.values[kept].T, strict=True):
        low, high = column.readings(np.array([column.low, column.high])).tolist()
        words += plan_feature(column.readings(values).tolist(), low, high, smoothing_bits)
    return words


def _scale_table(
    data: Dataset, encoding: Encoding, targets: NDArray, blueprint: Blueprint
) -> tuple[list[int], list[int]]:
    features, variances = [], []
    for source, (column, values) in enumerate(zip(encoding.columns, data.values.T, strict=True)):
        ends = np.array([column.low, column.high])
        bends = blueprint.bends_features and not has_telling_gap(values.clip(*ends), targets)
        places = knots(values, *ends) if bends else ends
        readings = np.unique(column.readings(places)).tolist()
        features.append((source, readings))
        variances.append(np.interp(column.readings(values), readings, knot_levels(readings)).var())
    if blueprint.sorts_features:
        features = [features[at] for at in np.argsort(-np.round(variances, 2), kind="stable")]
    return scale_table(features)
