"""From the samples that a blank model kept to a trained model, the same on a board and CPython."""

import json
from array import array

from quietcore.buffers import filled
from quietcore.fixed import square_root
from quietcore.formats.modelfile import NAMES, NORMAL, SPEC, STATE, ModelReader
from quietcore.formats.modelfile_writer import rewrite_model
from quietcore.formats.spec import MAX_READING
from quietcore.formats.spec_writer import channel, pack_spec
from quietcore.learners.som import KIND, SETTINGS
from quietcore.learners.som_schedule import ONE_RING, STEPS_PER_NEURON, TRIANGULAR
from quietcore.learners.som_update import RECT8
from quietcore.model_learning import LearningModel
from quietcore.rng import Random
from quietcore.viper import const
from quietcore.watch_plan import USUAL_SMOOTHING_BITS, neurons_for, plan_feature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import BinaryIO

# A board's floats hold whole numbers up to this exactly, and powers of ten up to this one.
_EXACT = const(1 << 24)
_FINEST_EXPONENT = const(10)
_ROWS_PER_OUTLIER = const(100)


class Rows:
    """The kept samples, which are single-precision floats. They become integers here."""

    def __init__(self, file: "BinaryIO", count: int, width: int) -> None:
        self.count, self.width = count, width
        self._file = file
        self._row, self._product = filled("f", width), filled("f", 1)
        self.exponents = [0] * width

    def read(self, row: int, readings: array) -> None:
        self._load(row)
        for feature in range(self.width):
            readings[feature] = self._reading(self._row[feature], self.exponents[feature])

    def column(self, feature: int, keep_alive: "Callable[[], object]") -> array:
        """Choose the feature's exponent, as fine as its usual values allow, and convert it."""
        values = filled("f", self.count)
        for row in range(self.count):
            self._load(row)
            values[row] = self._row[feature]
            keep_alive()
        ordered, spare = sorted(values), self.count // _ROWS_PER_OUTLIER + 1
        largest = max(abs(ordered[spare]), abs(ordered[-1 - spare])) or max(
            -ordered[0], ordered[-1]
        )
        del ordered
        exponent = _FINEST_EXPONENT
        while exponent > -30 and abs(self._reading(largest or 1, exponent)) >= _EXACT:
            exponent -= 1
        self.exponents[feature] = exponent
        readings = filled("i", self.count)
        for row in range(self.count):
            readings[row] = self._reading(values[row], exponent)
        return readings

    def _load(self, row: int) -> None:
        self._file.seek(4 * self.width * row)
        self._file.readinto(self._row)  # type: ignore[attr-defined]

    def _reading(self, value: float, exponent: int) -> int:
        if exponent < 0:
            value = int(max(-(10**38), min(value, 10**38))) // 10**-exponent
        else:
            # Storing the product rounds it as a board does, also on CPython.
            self._product[0] = value * 10**exponent
            value = self._product[0]
        return (
            MAX_READING
            if value >= 1 << 29
            else -MAX_READING
            if value <= -(1 << 29)
            else round(value)
        )


def train_into(path: str, checksum: int, rows: Rows, keep_alive: "Callable[[], object]") -> None:
    """Replace the blank model in the file at `path`."""
    with open(path, "rb") as file:
        names = ModelReader(file).read(NAMES)
    channels, watch, columns = [], [USUAL_SMOOTHING_BITS], []
    for feature, column in enumerate(json.loads(names)["columns"]):
        readings = rows.column(feature, keep_alive)
        low, high = _usual_range(readings)
        watch += plan_feature(readings, low, high, USUAL_SMOOTHING_BITS)
        # A feature that never varied is left out, by a range so wide that it cannot matter.
        channels += channel(feature, *((low, high) if low < high else (-MAX_READING, MAX_READING)))
        # The blank model's exponent is that of its front end's integers, if it has one.
        name, exponent = json.dumps(column["name"]), rows.exponents[feature] + column["exponent"]
        ends = f'"low":{low}e{-exponent},"high":{high}e{-exponent}'
        columns.append("{" + f'"name":{name},"offset":0,"exponent":{exponent},{ends}' + "}")
        del readings
    spec = map_spec(channels, watch, rows.count)

    model, random = LearningModel(spec), Random(0)
    taught_at = model.trained_at - model.phases[-1]
    for step in range(model.trained_at):
        # The threshold is set from every row once.
        rows.read(
            random.below(rows.count) if step < taught_at else step - taught_at, model.readings
        )
        model.learn(0)
        keep_alive()

    state = model.export()
    names = ('{"columns":[' + ",".join(columns)).encode() + names[names.rfind(b'],"label":') :]
    fresh = {SPEC: (len(spec), spec), STATE: (2 * len(state), state), NAMES: (len(names), names)}
    fresh[NORMAL] = (0, b"")
    rewrite_model(path, checksum, path, fresh)


def map_spec(channels: "Sequence[int]", watch: "Sequence[int]", rows: int) -> bytes:
    height = square_root(neurons_for(rows))
    width = min(neurons_for(rows) // height, height + 1)
    settings = SETTINGS.pack(
        width=width,
        height=height,
        topology=RECT8,
        neighbourhood=TRIANGULAR,
        first_radius=width * ONE_RING // 2,
        last_radius=0,
        from_samples=1,
        tuning_steps=0,
        relevance_rate=0,
    )
    steps = STEPS_PER_NEURON * width * height
    return pack_spec(
        channels, settings, (), (), watch, kind=KIND, classes=0, rows=rows, steps=steps, seed=0
    )


def _usual_range(readings: array) -> tuple[int, int]:
    """Without the few that lie more than its width beyond the rest, such as a sensor's glitches."""
    ordered, spare = sorted(readings), len(readings) // _ROWS_PER_OUTLIER + 1
    low, high = ordered[spare], ordered[-1 - spare]
    if low == high:
        return ordered[0], ordered[-1]
    first, last = 0, -1
    while ordered[first] < 2 * low - high:
        first += 1
    while ordered[last] > 2 * high - low:
        last -= 1
    return ordered[first], ordered[last]
