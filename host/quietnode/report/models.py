"""Charts of what a model has learned."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from quietcore import alm_paper
from quietcore.alm import ZERO_PATH, Alm
from quietcore.alm_paper import PaperAlm
from quietcore.alm_units import UNIT_WORDS
from quietcore.linear import ONE, ZERO_WEIGHT, Linear
from quietcore.scores import TOP_SCORE
from quietcore.som import Som
from quietcore.som_update import HEX
from quietnode.encoding import Encoding
from quietnode.quality import distance_map
from quietnode.report.style import WIDTH_INCHES, class_colour, short

_MOST_UNITS = 12
_MOST_IN_LEGEND = 20


def som(learner: Som, encoding: Encoding) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.9))
    panels = figure.subplots(1, 2 if encoding.classes else 1, squeeze=False)[0]
    ridges = _draw_neurons(panels[-1], learner)
    ridges.set(array=distance_map(learner).ravel(), cmap="bone_r")
    figure.colorbar(ridges, label="mean distance to neighbours", shrink=0.8)
    if encoding.classes:
        labels = learner.state[learner.labels_at : learner.words]
        _draw_neurons(panels[0], learner).set_facecolor([class_colour(label) for label in labels])
        _legend(figure, encoding.classes, "outside left center")
    return figure


def _draw_neurons(axes: Axes, learner: Som) -> PolyCollection:
    rows, columns = np.divmod(np.arange(learner.neurons), learner.width)
    if learner.topology == HEX:
        centres, corners, radius = np.c_[columns + rows % 2 / 2, rows * 0.75**0.5], 6, 3**-0.5
    else:
        centres, corners, radius = np.c_[columns, rows], 4, 2**-0.5
    angles = (2 * np.arange(corners) + 1) * np.pi / corners
    outline = radius * np.c_[np.cos(angles), np.sin(angles)]
    cells = PolyCollection(list(centres[:, None] + outline), edgecolors="white", linewidths=0.8)
    axes.add_collection(cells)
    axes.autoscale(tight=True)
    axes.set_aspect("equal")
    axes.invert_yaxis()
    axes.set_axis_off()
    return cells


def alm(learner: Alm | PaperAlm, encoding: Encoding) -> Figure:
    units = np.reshape(learner.units, (-1, UNIT_WORDS))
    shown = units[:_MOST_UNITS]
    columns = min(len(shown), 4)
    rows = -(-len(shown) // columns)
    figure = Figure((WIDTH_INCHES, 0.8 + 1.8 * rows))
    cells, start = np.reshape(learner.state[: learner.words], (-1, learner.depth)).astype(float), 0
    for number, (main, partner, nodes, partitions, _) in enumerate(shown, 1):
        plane = cells[start : start + nodes * partitions].reshape(partitions, nodes, -1).mean(0)
        start += nodes * partitions
        if isinstance(learner, Alm):
            paths, spread = plane[:, :-1] - ZERO_PATH, plane[:, -1]
        else:
            paths = plane[:, alm_paper.PATH :: alm_paper.VECTORS]
            spread = np.maximum(plane[:, alm_paper.UPPER] - plane[:, alm_paper.LOWER], 0)
        column, axes = encoding.columns[main], figure.add_subplot(rows, columns, number)
        inputs = np.linspace(column.low, column.high, nodes)
        for output, path in enumerate(paths.T):
            axes.plot(inputs, path / TOP_SCORE, color=class_colour(output))
        # Its own scale, from 0 to the panel's full height: a young spread dwarfs the paths.
        axes.fill_between(
            inputs, spread / TOP_SCORE, color="0.88", zorder=0, transform=axes.get_xaxis_transform()
        )
        axes.set_xlabel("{} (with {})".format(*short([column.name, encoding.features[partner]])))
    if len(units) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(units)} units")
    if learner.spec.outputs > 1:
        _legend(figure, encoding.classes or (), "outside right center")
    return figure


def linear(learner: Linear, encoding: Encoding) -> Figure:
    features, outputs = learner.spec.features, learner.spec.outputs
    stored = np.reshape(learner.state[features : learner.words], (outputs, -1))[:, :-1]
    weights = (stored.astype(float) - ZERO_WEIGHT) / ONE
    figure = Figure((WIDTH_INCHES, 2 + 0.25 * min(outputs, 30)))
    axes, largest = figure.subplots(), np.abs(weights).max() or 1
    figure.colorbar(axes.imshow(weights, cmap="RdBu_r", vmin=-largest, vmax=largest, aspect="auto"))
    names = encoding.classes[-outputs:] if encoding.classes else [encoding.label]
    axes.set_yticks(range(outputs), short(names))
    axes.set_xticks(range(features), short(encoding.features), rotation=90)
    return figure


def _legend(figure: Figure, classes: tuple[str, ...], place: Any) -> None:
    names = short(classes[:_MOST_IN_LEGEND])
    marks = [Line2D([], [], marker="s", ls="", color=class_colour(n)) for n in range(len(names))]
    legend = figure.legend(marks, ["class"] * len(names), loc=place, frameon=False)
    # Named afterwards, as a legend drops any name that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
