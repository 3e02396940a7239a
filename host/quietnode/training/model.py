"""A trained model on the host: the core, with names, as stored in a model file."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from quietcore.formats import modelfile
from quietcore.formats.modelfile_writer import write_model
from quietcore.model import MAX_MODEL_BYTES
from quietcore.model_learning import LearningModel
from quietcore.result import STATUS_BITS, STATUS_MASK, UNFAMILIAR, UNTRAINED
from quietcore.signals.scale import HALF_LEVEL, TOP_LEVEL
from quietcore.watch import JUMP, PLAN_WORDS
from quietnode.data import Dataset
from quietnode.data.encoding import Encoding
from quietnode.errors import InputError
from quietnode.files import write_atomically
from quietnode.native import core_module
from quietnode.progress import Progress, silently
from quietnode.signals.front_end import FrontEnd
from quietnode.signals.sources import Paths, read_for_model
from quietnode.training.alarm import AlarmSettings
from quietnode.training.plan import Plan, too_big

MAX_FILE_BYTES = 1024 * 1024


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry per row."""

    #: The core's results and novelty scores, exactly as a board gives them.
    results: NDArray[np.int64]
    scores: NDArray[np.int64]
    #: Class names, quantities or neurons.
    values: NDArray
    #: In multiples of the model's threshold: unfamiliar above 1, and from then on down to 0.75.
    novelty: NDArray[np.float64]
    #: As `quietcore.result` describes them.
    diagnoses: NDArray[np.int64]

    @property
    def unfamiliar(self) -> NDArray[np.bool_]:
        return np.equal(self.results & STATUS_MASK, UNFAMILIAR)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    packed_spec: bytes
    core: LearningModel
    encoding: Encoding
    alarm: AlarmSettings = AlarmSettings()  # noqa: RUF009 - it is frozen.
    #: What computes its features from raw samples, if that is known.
    front_end: FrontEnd | None = None

    def __post_init__(self) -> None:
        self.core.set_alarm(**self.alarm.words())

    def with_alarm(self, alarm: AlarmSettings) -> Self:
        """The same model, with whichever of these settings are given."""
        core = _copy(self.core, LearningModel, self.packed_spec)
        return replace(self, core=core, alarm=alarm.over(self.alarm))

    @property
    def is_trained(self) -> bool:
        return self.core.step >= self.core.trained_at

    @property
    def drifting_features(self) -> list[str]:
        """Those that were still drifting in training, and so are watched only loosely."""
        jumps = self.core.spec.watch[1 + JUMP :: PLAN_WORDS]
        return [name for name, jump in zip(self.encoding.features, jumps, strict=False) if jump]

    @classmethod
    def learn(cls, plan: Plan, progress: Progress = silently, *, on_cpython: bool = False) -> Self:
        """`on_cpython` gives the same model, slowly, without the host's machine code."""
        core = (LearningModel if on_cpython else _quick_model())(plan.packed_spec)
        learn, readings = core.learn, core.readings
        row_of_core = np.frombuffer(readings, np.int32)
        for row in progress(plan.lessons(), plan.steps, "Learning on the host"):
            row_of_core[:] = plan.rows[row]
            learn(readings[-1])
        core = _copy(core, LearningModel, plan.packed_spec)
        return cls(plan.packed_spec, core, plan.encoding, plan.alarm, plan.front_end)

    @property
    def state(self) -> bytes:
        return self.core.export().tobytes()

    @property
    def sha256(self) -> str:
        """Of the spec and the learned state; names and paths play no part."""
        return hashlib.sha256(self.packed_spec + self.state).hexdigest()

    def read(
        self,
        paths: Paths,
        missing: Sequence[str] = (),
        truth: str | None = None,
        front_end: FrontEnd | None = None,
    ) -> Dataset:
        """Tables with its features, or recordings. `front_end` serves if it has none of its own."""
        names = self.encoding.features, self.encoding.label, self.encoding.classes
        if self.front_end or not (front_end and set(names[0]) <= set(front_end.features)):
            front_end = self.front_end
        return read_for_model(paths, *names, front_end, missing=missing, truth=truth)

    def predict(
        self, data: Dataset, progress: Progress = silently, *, on_cpython: bool = False
    ) -> Predictions:
        rows = self.encoding.readings(data)
        rows_shown = progress(rows, len(rows), "Classifying on the host")
        cores = self._presented(rows_shown, on_cpython)
        return self.interpret((core.classify(), core.novelty, core.diagnose()) for core in cores)

    def samples(self, data: Dataset) -> NDArray[np.float64]:
        """The rows as the learner sees them: scaled from 0 to 1, filtered, and in its order."""
        rows = self.encoding.readings(data)
        samples = np.empty(rows.shape)
        for sample, core in zip(samples, self._presented(rows), strict=True):
            core.prepare()
            sample[:] = core.sample[: len(sample)]
        return (samples - HALF_LEVEL) / (16 * TOP_LEVEL)

    def _presented(
        self, rows: Iterable[NDArray], on_cpython: bool = False
    ) -> Iterator[LearningModel]:
        """A fresh copy of the core, with each row in turn as its readings."""
        core = _copy(self.core, LearningModel if on_cpython else _quick_model(), self.packed_spec)
        core.set_alarm(**self.alarm.words())
        readings = np.frombuffer(core.readings, np.int32)[:-1]
        for readings[:] in rows:
            yield core

    def interpret(self, answers: Iterable[tuple[int, int, int]]) -> Predictions:
        """Name the results. Each comes with its novelty score and diagnosis."""
        results, scores, diagnoses = np.fromiter(answers, np.dtype((np.int64, 3))).T
        if np.any(results == UNTRAINED):
            raise InputError("the model has not finished training, so it gives no results")
        values = self.encoding.meanings(results >> STATUS_BITS)
        return Predictions(results, scores, values, scores / self.core.threshold, diagnoses)

    def to_bytes(self, more_sections: Mapping[bytes, bytes] | None = None) -> bytes:
        sections = {
            modelfile.SPEC: self.packed_spec,
            modelfile.STATE: self.state,
            modelfile.NAMES: self.encoding.to_json(),
        }
        if self.alarm.pack():
            sections[modelfile.ALARM] = self.alarm.pack()
        if self.front_end:
            sections[modelfile.FRONT_END] = self.front_end.to_json(self.encoding.features)
        sections |= more_sections or {}
        file = BytesIO()
        write_model(file, [(tag, len(content), [content]) for tag, content in sections.items()])
        return file.getvalue()

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        try:
            reader = modelfile.ModelReader(BytesIO(content))
            core = reader.model(LearningModel, MAX_MODEL_BYTES)
            encoding = Encoding.from_json(reader.read(modelfile.NAMES))
            alarm = AlarmSettings.unpack(reader.read(modelfile.ALARM))
            stored = reader.read(modelfile.FRONT_END)
            front_end = FrontEnd.from_json(stored) if stored else None
            if front_end and not set(encoding.features) <= set(front_end.features):
                raise ValueError("is damaged (its front end does not fit its model)")
            named = (len(encoding.columns), len(encoding.classes or ()))
            if named != (core.spec.features, core.spec.classes):
                raise ValueError("is damaged (its names do not fit its model)")
        except MemoryError as error:
            raise too_big("any board", error) from None
        except ValueError as error:
            raise InputError(f"{name} {error}") from None
        return cls(reader.read(modelfile.SPEC), core, encoding, alarm, front_end)

    @classmethod
    def open(cls, path: Path | str) -> Self:
        return cls.from_bytes(read_model_file(Path(path)), str(path))


def _quick_model() -> type[LearningModel]:
    return core_module(LearningModel.__module__).LearningModel


def _copy(core: LearningModel, kind: type[LearningModel], packed_spec: bytes) -> LearningModel:
    copy = kind(packed_spec)
    copy.learner.state[:] = core.export()
    copy.resume()
    return copy


def read_model_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is not a quietnode model: it is larger than 1 MB")
    return content
