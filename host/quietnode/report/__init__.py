"""A job's outcome as one self-contained HTML page."""

import base64
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import jinja2
import matplotlib
from matplotlib.figure import Figure

from quietcore.alm import Alm
from quietcore.alm_paper import PaperAlm
from quietcore.linear import Linear
from quietcore.som import Som
from quietnode import wording
from quietnode.outcome import Outcome
from quietnode.report import models, results

_STYLE: Any = {
    # A label such as "$5" is text, not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


def render(outcome: Outcome) -> bytes:
    summary = outcome.summary()
    # The browser draws the text, so glyphs that Matplotlib's font lacks are no loss.
    with matplotlib.rc_context(_STYLE), catch_warnings(action="ignore", category=UserWarning):
        charts = [(title, text, _data_url(figure)) for title, text, figure in _charts(outcome)]
    energy = None
    if outcome.board:
        energy = {
            "heading": wording.energy_heading(summary),
            "table": wording.energy_table(summary),
            "verdicts": wording.energy_verdicts(summary),
        }
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        source=Path((outcome.train or outcome.test).source).name,
        facts=wording.facts(summary),
        notes=summary["notes"],
        charts=charts,
        energy=energy,
    )
    return page.encode(errors="replace")


def _charts(outcome: Outcome) -> Iterator[tuple[str, str, Figure]]:
    learner, encoding = outcome.model.core.learner, outcome.model.encoding
    if isinstance(learner, Som):
        text = "In the U-matrix, dark ridges part unlike neurons."
        text = f"Each neuron has its class's colour. {text}" if encoding.classes else text
        yield "The map", text, models.som(learner, encoding)
    elif isinstance(learner, Alm | PaperAlm):
        text = "Each unit's paths, and its spread in grey, averaged over its partner input."
        yield "Paths and spread", text, models.alm(learner, encoding)
    elif isinstance(learner, Linear):
        yield (
            "Weights",
            "The change in each score over each feature's range.",
            models.linear(learner, encoding),
        )
    if "accuracy" in outcome.score:
        yield (
            "Confusion matrix",
            "Test rows by true and predicted class.",
            results.confusion(outcome),
        )
    elif "fvu" in outcome.score:
        yield (
            "Fit",
            "Predicted against true values; the line is a perfect fit.",
            results.fit(outcome),
        )
    yield "Timeline", "The test rows in order, with their novelty.", results.timeline(outcome)
    if outcome.board:
        text = "Left, the whole node. Right, the same without sleep."
        yield "Energy per day", text, results.energy(outcome.board.energy)


def _data_url(figure: Figure) -> str:
    # As an image, nothing inside the SVG can act on the page.
    svg = BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
