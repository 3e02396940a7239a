"""The blank model from which a node learns what is normal, and what a node makes of its samples."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from quietcore import normal
from quietcore.classifier import Classifier
from quietcore.formats.modelfile import NORMAL, ModelReader
from quietcore.formats.spec_writer import channel
from quietcore.model import NOVELTY
from quietcore.model_learning import LearningModel
from quietcore.normal_training import map_spec
from quietcore.result import LEARNING
from quietcore.watch import PLAN_WORDS
from quietcore.watch_plan import USUAL_SMOOTHING_BITS
from quietnode.data import Dataset
from quietnode.data.encoding import Column, Encoding
from quietnode.errors import InputError
from quietnode.native import core_module
from quietnode.signals.front_end import FrontEnd
from quietnode.training.model import TrainedModel


def blank_model(features: Sequence[str], front_end: FrontEnd | None) -> TrainedModel:
    channels = [word for source in range(len(features)) for word in channel(source, 0, 1)]
    spec = map_spec(channels, [USUAL_SMOOTHING_BITS] + [0] * PLAN_WORDS * len(features), 1)
    decimals = dict(zip(front_end.features, front_end.decimals, strict=True)) if front_end else {}
    encoding = Encoding(tuple(Column(name, 0, decimals.get(name, 0), 0, 1) for name in features))
    return TrainedModel(spec, LearningModel(spec), encoding, front_end=front_end)


def normal_section(samples: int) -> dict[bytes, bytes]:
    """What tells a node to replace its blank model."""
    if not normal.LEAST_SAMPLES <= samples <= normal.MOST_SAMPLES:
        raise InputError(
            f"--learn-normal takes {normal.LEAST_SAMPLES} to {normal.MOST_SAMPLES:,} samples"
        )
    return {NORMAL: samples.to_bytes(4, "little")}


def check_enough_rows(data: Dataset, samples: int, needs_more: bool) -> None:
    if len(data) < samples + needs_more:
        raise InputError(
            f"{data.source} has {len(data):,} rows, too few to learn from {samples:,}"
            + " and then watch" * needs_more
        )


def as_a_node(
    content: bytes, rows: Dataset, learns: bool, *, on_cpython: bool = False
) -> tuple[list[tuple[int, int, int]], TrainedModel]:
    """Put the rows through a model file. Return the answers, and the file's model after them.

    Samples from which a blank model learns have no answer. What `learns` adds is not saved.
    """
    with tempfile.TemporaryDirectory() as folder:
        path, answers = Path(folder) / "model", []
        path.write_bytes(content)
        before, values, decimals = TrainedModel.open(path), rows.values.tolist(), []
        if before.front_end:
            # A node's model gets the front end's integers.
            decimals = [
                before.front_end.decimals[before.front_end.features.index(name)]
                for name in rows.features
            ]
            values = np.rint(rows.values * 10.0 ** np.array(decimals)).astype(int).tolist()
        with path.open("rb") as file:
            reader = ModelReader(file)
            if reader.read(NORMAL):
                module = normal if on_cpython else core_module(normal.__name__)
                classifier = module.Apprentice(str(path), reader, learns, None, decimals, bool)
            else:
                classifier = Classifier(str(path), reader, learns, decimals=decimals)
        for readings in values:
            if (code := classifier.classify(readings).code) != LEARNING:
                model = classifier.model
                answers.append((code, model.verdict[NOVELTY], model.diagnose()))
                if learns:
                    classifier.learning().learn(None)
        return answers, TrainedModel.open(path)
