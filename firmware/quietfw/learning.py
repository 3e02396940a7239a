"""Learning on in the field, with saves rare enough to spare the flash."""

from quietcore import modelfile
from quietcore.learner import NO_TARGET
from quietcore.model import Model
from quietcore.reservoir import Reservoir
from quietcore.scale import TOP_LEVEL
from quietfw.saving import save_learning


class Learning:
    def __init__(self, model: Model, settings: dict, reader: modelfile.ModelReader) -> None:
        self._model = model
        self._save_every: int = settings["save_every"]
        self._classes: list[str] = settings["classes"]
        self._low, self._span = settings["target_range"]
        self._samples = 0
        self._saved_step = model.step
        self._reservoir = Reservoir(model) if model.learner.forgets else None
        if self._reservoir and modelfile.RESERVOIR in reader.sections:
            words = self._reservoir.words
            reader.read_into(modelfile.RESERVOIR, words, 4 * len(words))

    def learn(self, truth: object) -> None:
        """Learn the sample just classified, given what the sensor knows it to be."""
        model = self._model
        if truth is not None and model.supervised:
            (self._reservoir or model).learn(self._target(truth))
        elif not self._reservoir and not model.unfamiliar:
            # A map follows slow drift unaided, but must not get used to what it should flag.
            model.learn(NO_TARGET)
        self._samples += 1
        if self._samples >= self._save_every:
            self.save()

    def _target(self, truth: object) -> int:
        if self._classes:
            return self._classes.index(str(truth))
        offset, span = min(max(truth - self._low, 0), self._span), self._span  # type: ignore[operator]
        while span >> 17:
            offset, span = offset >> 1, span >> 1
        return int(offset * TOP_LEVEL // span)

    def save(self) -> None:
        self._samples = 0
        if self._model.step != self._saved_step:
            reservoir = self._reservoir
            save_learning(self._model.export(), reservoir.words if reservoir else None)
            self._saved_step = self._model.step
