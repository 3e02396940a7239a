"""From a training set and options to a model's spec, and the order in which it sees the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from quietcore import spec
from quietcore.model import Model
from quietcore.scale import channel
from quietcore.som_schedule import ONE_RING
from quietnode.alm_presets import alm_settings
from quietnode.data import Dataset
from quietnode.encoding import Encoding
from quietnode.errors import InputError
from quietnode.frame_filter import filter_settings
from quietnode.options import NEIGHBOURHOODS, TOPOLOGIES, Options

#: No supported board has more; `run` asks the board itself.
MAX_MODEL_BYTES = 480 * 1024

# Default lengths of training: about this many steps, in whole epochs from 1 to the cap.
_SOM_STEPS_PER_NEURON, _SOM_EPOCHS = 120, 100
_TUNING_STEPS, _TUNING_EPOCHS = 30_000, 10
_FITTING_STEPS, _FITTING_EPOCHS = 20_000, 30


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that training needs. The same recipe gives the same model, wherever it runs."""

    packed_spec: bytes
    encoding: Encoding
    #: The training rows: readings, then the target.
    rows: NDArray[np.int32]
    seed: int
    phases: tuple[int, ...]

    @classmethod
    def plan(cls, data: Dataset, options: Options) -> Self:
        encoding = Encoding.fit(data, one_range=bool(options.filter))
        readings = encoding.readings(data)
        channels = [
            channel(source, *map(int, column.readings(np.array([column.low, column.high]))))
            for source, column in enumerate(encoding.columns)
        ]
        if options.model == "som":
            kind, (steps, settings) = spec.SOM, _plan_som(data, options)
            if not options.filter:
                channels = [channels[source] for source in _most_varied_first(data, encoding)]
        else:
            kind, steps, settings = _plan_fitted(data, options)
        classes = len(encoding.classes or ())
        table = [word for entry in channels for word in entry]
        side = math.isqrt(len(channels))
        template = (
            filter_settings(options.filter, options.frame or (side, side)) if options.filter else []
        )
        try:
            packed = spec.pack_spec(
                kind, classes, len(data), steps, options.seed, table, settings, template
            )
            phases = Model(packed, MAX_MODEL_BYTES).phases
        except MemoryError as error:
            raise too_big("any board", error) from None
        except OverflowError:
            raise InputError("an option is far too large: see --help for its range") from None
        except ValueError as error:
            raise InputError(str(error)) from None
        rows = np.column_stack([readings, encoding.targets(data)])
        return cls(packed, encoding, rows, options.seed, phases)

    @property
    def steps(self) -> int:
        return sum(self.phases)

    def lessons(self) -> Iterator[int]:
        """Which row each training step takes. Each epoch of each phase is shuffled afresh."""
        # RandomState's stream is frozen across NumPy releases; Generator's is not.
        random = np.random.RandomState(self.seed)
        for length in self.phases:
            for done in range(0, length, len(self.rows)):
                yield from random.permutation(len(self.rows))[: length - done].tolist()


def too_big(board: str, cause: object) -> InputError:
    return InputError(
        f"the model is too big for {board} ({cause}): try a smaller --map or fewer --features"
    )


def _epochs(steps: int, rows: int, most: int) -> int:
    return min(max(round(steps / rows), 1), most)


def _most_varied_first(data: Dataset, encoding: Encoding) -> list[int]:
    """The order in which the winner search gives up soonest. It changes no distance."""
    variances = [
        np.interp(values, (column.low, column.high), (0, 1)).var()
        for column, values in zip(encoding.columns, data.values.T, strict=True)
    ]
    return [int(source) for source in np.argsort(-np.round(variances, 9), kind="stable")]


def _plan_som(data: Dataset, options: Options) -> tuple[int, list[int]]:
    if data.continuous:
        raise InputError(
            f"{data.source}: {data.label!r} is a quantity, but a map learns classes: "
            "try --model alm, --label COLUMN, --no-label or --task classes"
        )
    width, height = options.map
    radius = max(width, height) / 2 if options.radius is None else options.radius
    epochs = options.epochs or _epochs(
        _SOM_STEPS_PER_NEURON * width * height, len(data), _SOM_EPOCHS
    )
    tuning = _epochs(
        _TUNING_STEPS, len(data), min(_TUNING_EPOCHS, options.epochs or _TUNING_EPOCHS)
    )
    return epochs * len(data), [
        width,
        height,
        TOPOLOGIES[options.topology],
        NEIGHBOURHOODS[options.neighbourhood],
        round(radius * ONE_RING),
        round(options.final_radius * ONE_RING),
        options.init == "samples",
        0 if data.labels is None else tuning * len(data),
    ]


def _plan_fitted(data: Dataset, options: Options) -> tuple[int, int, list[int]]:
    if data.labels is None:
        raise InputError(f"--model {options.model} needs a label: name one, or use --model som")
    steps = len(data) * (options.epochs or _epochs(_FITTING_STEPS, len(data), _FITTING_EPOCHS))
    if options.model == "linear":
        return spec.LINEAR, steps, []
    kind = spec.PAPER_ALM if options.rule == "paper" else spec.ALM
    return kind, steps, alm_settings(data, options)
