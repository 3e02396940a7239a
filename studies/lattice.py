"""The triangular-SOM paper's test data, which it does not publish, rebuilt with the same optimum.

An N x N map gets N x N classes, 1/8 apart, each of five points on a circle of radius 0.01618.
"""

from dataclasses import replace

import numpy as np

from quietnode import Options, TrainedModel, from_arrays
from quietnode.learners.som_quality import map_quality, neighbours_of, weights_of
from quietnode.signals.scaling import sources_of
from quietnode.training.plan import Plan


def lattice(side):
    centres = (np.indices((side, side)).reshape(2, -1).T + 0.5) / 8
    angles = 2 * np.pi * np.arange(5) / 5
    points = centres[:, None] + 0.01618 * np.c_[np.cos(angles), np.sin(angles)]
    return from_arrays(points.reshape(-1, 2))


def plan(side, seed, **choices):
    options = Options(
        map=(side, side), init="random", epochs=100, smoothing=1, seed=seed, **choices
    )
    return Plan.make(lattice(side), options)


def measure(model, side):
    """The five measures, in the data's own units."""
    som, columns = model.core.learner, model.encoding.columns
    low, high = np.array([(column.low, column.high) for column in columns]).T
    in_file_order = weights_of(som)[:, np.argsort(sources_of(som.spec))]
    neighbours = neighbours_of(side, side, som.topology)
    return map_quality(low + in_file_order * (high - low), neighbours, lattice(side).values)


def train_map(side, seed, **choices):
    return measure(TrainedModel.learn(plan(side, seed, **choices)), side)


def is_perfect(quality):
    ideal = replace(quality, dead_percent=0, et1=0, et2=1, et3=0)
    return quality.quantization_error < 0.01625 and quality == ideal
