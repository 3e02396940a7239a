"""Charts of a rehearsed deployment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quietnode.data import Dataset
from quietnode.drawing import Chart, class_colour, new_figure, short
from quietnode.energy.model import PARTS, EnergyModel

#: A result and its status.
State = tuple[str | float | None, str]

_MOST_NAMED_CLASSES = 30


def states(
    rows: Dataset, node: Sequence[State], station: Sequence[State], lost: list[int]
) -> Chart:
    # A node that reports no value is drawn by its status.
    part = 0 if any(value is not None for value, _ in node) else 1
    tracks = {
        "node": [state[part] for state in node],
        "station": [state[part] for state in station],
    }
    if rows.labels is not None:
        tracks = {"true label": rows.labels.tolist()} | tracks
    names = sorted({v for values in tracks.values() for v in values if isinstance(v, str) and v})
    numbers = {name: number for number, name in enumerate(names)}
    figure, samples = new_figure(1 + 1.4 * len(tracks)), np.arange(len(node))
    panels = figure.subplots(len(tracks), sharex=True, sharey=True)
    for axes, (title, values) in zip(panels, tracks.items(), strict=True):
        heights = np.array([numbers.get(v) if isinstance(v, str) else v for v in values], float)
        axes.step(samples, heights, where="post", color="tab:blue", lw=1, rasterized=True)
        axes.set_ylabel(title)
        statuses = {"node": node, "station": station}.get(title, ())
        alarms = [at for at, (_, status) in enumerate(statuses) if status == "unfamiliar"]
        axes.plot(alarms, heights[alarms], ".", ms=4, color="tab:red", rasterized=True)
    is_wrong = [ours != theirs for ours, theirs in zip(node, station, strict=True)]
    across = panels[-1].get_xaxis_transform()
    panels[-1].fill_between(
        samples, is_wrong, step="post", color="tab:orange", alpha=0.35, lw=0, transform=across
    )
    panels[-1].plot(lost, [0.5] * len(lost), "x", color="0.2", transform=across)
    panels[-1].set_xlabel("sample")
    if 0 < len(names) <= _MOST_NAMED_CLASSES:
        panels[0].set_yticks(range(len(names)), short(names))
    caption = (
        "Red dots are unfamiliar samples, and crosses are lost packets. "
        "The station was wrong where it is shaded."
    )
    return Chart("The node and the station", caption, figure)


def wake(phases: Sequence[tuple[str, float]], model: EnergyModel) -> Chart:
    figure, start_ms = new_figure(2.6), 0.0
    axes = figure.subplots()
    bars: dict[str, Any] = {}
    for phase, duration_us in phases:
        milliamps = model.milliamps(phase) + model.transmit_ma * (phase == "sending")
        colour = class_colour([*PARTS, "booting", "off"].index(phase))
        bars[phase] = axes.bar(start_ms, milliamps, duration_us / 1000, align="edge", color=colour)
        start_ms += duration_us / 1000
    axes.set(xlabel="milliseconds", ylabel="mA (modelled)")
    figure.legend(bars.values(), bars.keys(), loc="outside right center", frameon=False)
    caption = (
        "The last wake that sent a packet. The radio's current is drawn while the processor is "
        "sending; a serial modem may transmit after that."
    )
    return Chart("One wake", caption, figure)
