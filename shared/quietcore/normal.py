"""A model that starts blank, and learns what is normal from its first samples.

Until it has seen them all, it only appends some to a file. So RAM is bounded however many there
are, and a power cut loses none that it had kept.
"""

import os
from array import array

from quietcore import files, unload
from quietcore.classifier import Classifier, Result
from quietcore.formats import require
from quietcore.formats.modelfile import NORMAL, ROWS_ENDING, ModelReader
from quietcore.model import MAX_MODEL_BYTES, STREAK
from quietcore.result import LEARNING
from quietcore.viper import const
from quietcore.watch_plan import MOST_ROWS, RUN_ROWS, is_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

LEAST_SAMPLES = const(32)
MOST_SAMPLES = const(10_000_000)
_MOST_VALUES = const(32768)
# A blank model has no streak, so its count of samples is carried through a deep sleep there.
_SEEN = const(STREAK)


class Apprentice(Classifier):
    """`keep_alive` is called often while it trains, which takes some seconds."""

    def __init__(
        self,
        path: str,
        reader: ModelReader,
        learns: bool,
        sources: "Sequence[int] | None",
        decimals: "Sequence[int]",
        keep_alive: "Callable[[], object]",
    ) -> None:
        super().__init__(path, reader, learns, MAX_MODEL_BYTES, sources, decimals)
        self._path, self._learns, self._keep_alive = path, learns, keep_alive
        self._sources, self._decimals = sources, decimals
        samples, width = int.from_bytes(reader.read(NORMAL), "little"), len(self.features)
        self._samples = require("the samples to learn from", samples, LEAST_SAMPLES, MOST_SAMPLES)
        self._most_rows = min(MOST_ROWS, _MOST_VALUES // width)
        # After a power cut, go on from the next sample that is to be kept.
        seen = self._kept_rows()
        if samples > self._most_rows:
            seen = seen // RUN_ROWS * (samples // (self._most_rows // RUN_ROWS)) + seen % RUN_ROWS
        self.model.verdict[_SEEN] = seen

    def classify(self, readings: "Sequence[float]") -> Result:
        # This also refuses a reading that is no number.
        result = super().classify(readings)
        if not self._samples:
            return result
        verdict = self.model.verdict
        if verdict[_SEEN] < self._samples:
            if is_kept(verdict[_SEEN], self._samples, self._most_rows):
                sources = self._sources or range(len(readings))
                with open(self._path + ROWS_ENDING, "ab") as file:
                    file.write(array("f", [readings[source] for source in sources]))
            verdict[_SEEN] += 1
        if verdict[_SEEN] >= self._samples:
            self._graduate()
        result.code = LEARNING
        return result

    def _kept_rows(self) -> int:
        path = self._path + ROWS_ENDING
        return os.stat(path)[6] // (4 * len(self.features)) if files.exists(path) else 0

    def _graduate(self) -> None:
        from quietcore import normal_training

        path = self._path
        with open(path + ROWS_ENDING, "rb") as file:
            rows = normal_training.Rows(file, self._kept_rows(), len(self.features))
            normal_training.train_into(path, self.checksum, rows, self._keep_alive)
        unload(normal_training.__name__)
        with open(path, "rb") as file:
            super().__init__(
                path,
                ModelReader(file),
                self._learns,
                MAX_MODEL_BYTES,
                self._sources,
                self._decimals,
            )
        self._samples = 0
        files.remove(path + ROWS_ENDING)
