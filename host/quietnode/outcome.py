"""What a job found, and the summary that `--json` prints."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from quietcore import spec
from quietcore.packet_reader import Packet
from quietcore.scale import TOP_LEVEL
from quietcore.som import Som
from quietnode.data import Dataset
from quietnode.device import Facts
from quietnode.energy import Energy, EnergyModel
from quietnode.files import csv_bytes, write_atomically
from quietnode.parity import Parity, decode_stream
from quietnode.quality import MapQuality, map_quality, neighbours_of, weights_of
from quietnode.settings import NodeSettings
from quietnode.trained import Predictions, TrainedModel

_KINDS = {spec.SOM: "som", spec.ALM: "alm", spec.PAPER_ALM: "alm", spec.LINEAR: "linear"}
_RULES = {spec.ALM: "additive", spec.PAPER_ALM: "paper"}


@dataclass(frozen=True)
class BoardRun:
    """The part of a job that happened on a board."""

    kind: str
    facts: Facts
    parity: Parity
    #: Mean per sample: "search", "classify" and, if it learned, "learn".
    cycles: dict[str, int]
    packets: list[bytes]
    settings: NodeSettings
    energy_model: EnergyModel
    energy: Energy
    retries: int
    restarts: int


@dataclass(frozen=True, eq=False)
class Outcome:
    model: TrainedModel
    #: None where a stored model was used.
    train: Dataset | None
    test: Dataset
    #: The board's own answers, where there was a board.
    predictions: Predictions
    notes: tuple[str, ...] = ()
    board: BoardRun | None = None

    @property
    def score(self) -> dict[str, float | None]:
        """`accuracy` or `fvu`; neither without labels."""
        truth, values = self.test.labels, self.predictions.values
        if truth is None or self.model.encoding.label is None:
            return {}
        if not self.model.encoding.target_range:
            return {"accuracy": float(np.mean(values == truth))}
        size = np.abs(truth).max() or 1
        variance = np.var(truth / size)
        squared_error = np.mean(((values - truth) / size) ** 2)
        return {"fvu": float(squared_error / variance) if variance else None}

    @cached_property
    def quality(self) -> MapQuality | None:
        som = self.model.core.learner
        if not isinstance(som, Som) or self.train is None:
            return None
        neighbours = neighbours_of(som.width, som.height, som.topology)
        return map_quality(weights_of(som), neighbours, self.model.samples(self.train))

    def predictions_csv(self) -> bytes:
        columns = (
            self.test.row_numbers,
            self.predictions.values,
            self.predictions.novelty.round(4),
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return csv_bytes(("row", "prediction", "novelty"), rows)

    def save_report(self, path: Path | str) -> None:
        # Matplotlib takes longer to import than most commands take to run.
        from quietnode.report import render

        write_atomically(path, render(self))

    def summary(self) -> dict[str, Any]:
        model, train, test = self.model, self.train, self.test
        kind, learner = model.core.spec.kind, model.core.learner
        summary: dict[str, Any] = {
            "rows": {
                "train": len(train) if train else 0,
                "test": len(test),
                "skipped": test.skipped + (train.skipped if train else 0),
                "unfamiliar": int(self.predictions.unfamiliar.sum()),
            },
            "features": list(model.encoding.features),
            "label": model.encoding.label,
            "classes": list(model.encoding.classes or ()),
            "left_out": train.left_out if train else {},
            **self.score,
            "model": {
                "kind": _KINDS[kind],
                "rule": _RULES.get(kind),
                "map": [learner.width, learner.height] if isinstance(learner, Som) else None,
                "steps": model.core.step,
                "bytes": len(model.state),
                "sha256": model.sha256,
            },
            "notes": [*(train.notes if train else ()), *test.notes, *self.notes],
        }
        if self.quality:
            summary["som"] = asdict(self.quality)
        return summary | (self._board_summary(self.board) if self.board else {})

    def _board_summary(self, board: BoardRun) -> dict[str, Any]:
        energy, ours, profile = board.energy, board.energy.results, board.energy_model.board
        baselines = {"raw": energy.raw, "packed_raw": energy.packed_raw}
        deadband = None
        if span := self.model.encoding.target_range:
            levels = board.settings.deadband_levels(self.model.encoding)
            deadband = levels * (span[1] - span[0]) / TOP_LEVEL
        decoded = decode_stream(board.packets, len(self.test))
        return {
            "board": {"kind": board.kind, "name": profile.name, **asdict(board.facts)},
            "link": {"retries": board.retries, "restarts": board.restarts},
            "parity": asdict(board.parity),
            "cycles": board.cycles,
            "radio": {
                "name": board.energy_model.radio.name,
                "packets": ours.packets,
                "bytes": ours.bytes,
                "airtime_s": ours.airtime_s,
                "deadband": deadband,
                "merged": Packet(board.packets[-1]).merged,
                "stream_matches": decoded == self.predictions.results.tolist(),
                **{
                    f"saving_vs_{name}": budget.radio_joules / ours.radio_joules
                    for name, budget in baselines.items()
                },
            },
            "energy": {
                "basis": energy.basis,
                "period_s": board.settings.period,
                "battery_wh": board.energy_model.battery_wh,
                "node_joules_per_day": ours.joules,
                "battery_days": ours.battery_days,
                "learning_joules": energy.learning_joules,
                "payback_s": {name: energy.payback_s(budget) for name, budget in baselines.items()},
                "results": asdict(ours),
                **{name: asdict(budget) for name, budget in baselines.items()},
            },
        }
