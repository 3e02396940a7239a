"""What the charts share."""

from collections.abc import Iterable

import matplotlib

WIDTH_INCHES = 9.5
_LONGEST_LABEL = 26


def class_colour(number: int) -> tuple[float, float, float, float]:
    # The ten strong colours first, then their pale twins.
    return matplotlib.colormaps["tab20"](2 * (number % 10) + number // 10 % 2)


def short(names: Iterable[object]) -> list[str]:
    """Cut to fit, and without the control characters that SVG forbids."""
    texts = ("".join(filter(str.isprintable, str(name))) for name in names)
    return [
        text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…" for text in texts
    ]
