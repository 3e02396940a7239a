"""Which features a model relies on: how much worse it does when one is shuffled among the rows."""

from dataclasses import replace

import numpy as np

from quietnode.data import Dataset
from quietnode.evaluate.scores import squared_errors
from quietnode.training.model import TrainedModel

_MOST_ROWS = 2000


def importances(model: TrainedModel, test: Dataset) -> dict[str, float]:
    """For each feature, the balanced accuracy that is lost, or the FVU that is added."""
    test = test.thinned(_MOST_ROWS)
    order = np.random.RandomState(0).permutation(len(test))
    whole, losses = _loss(model, test), {}
    for feature, name in enumerate(test.features):
        values = test.values.copy()
        values[:, feature] = values[order, feature]
        losses[name] = _loss(model, replace(test, values=values)) - whole
    return losses


def _loss(model: TrainedModel, test: Dataset) -> float:
    truth, values = test.labels, model.predict(test).values
    assert truth is not None
    if model.encoding.target_range:
        return float(squared_errors(truth, values).mean())
    return float(np.mean([np.mean(values[truth == name] != name) for name in set(truth.tolist())]))
