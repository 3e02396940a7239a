"""The table by which `quietcore.signals.scale` maps readings to levels."""

from collections.abc import Sequence
from itertools import pairwise

from quietcore.formats.spec import CHANNEL_WORDS, Spec
from quietcore.formats.spec_writer import channel
from quietcore.signals.scale import (
    SEGMENT_GAIN_AT,
    SEGMENT_SHIFT_AT,
    SEGMENTS,
    SEGMENTS_AT,
    SOURCE_MASK,
    TOP_LEVEL,
)

_NEVER_REACHED = 2**30


def scale_table(features: Sequence[tuple[int, Sequence[int]]]) -> tuple[list[int], list[int]]:
    """The entries and the segments, from each feature's source and its rising knots."""
    entries, segments = list[int](), list[int]()
    for source, knots in features:
        entry = _, low, shift, limit, _ = channel(source, knots[0], knots[-1])
        if len(knots) > 2:
            entry[0] |= len(features) * CHANNEL_WORDS + len(segments) << SEGMENTS_AT
            # The entry's shift lets a few readings above the last knot pass as in range.
            end = (limit + 1 << shift) - 1
            segments += _segments([*(knot - low for knot in knots[:-1]), end])
        entries += entry
    return entries, segments


def sources_of(spec: Spec) -> list[int]:
    """The number of the reading that each word of a model's sample comes from."""
    entries = spec.channels[: spec.features * CHANNEL_WORDS : CHANNEL_WORDS]
    return [entry & SOURCE_MASK for entry in entries]


def knot_levels(knots: Sequence[int]) -> list[int]:
    """Mostly equal steps. The last quarter follows a straight line, so that gaps still show."""
    count, span = len(knots) - 1, knots[-1] - knots[0]
    return [
        (3 * (TOP_LEVEL * rank // count) + TOP_LEVEL * (knot - knots[0]) // span) // 4
        for rank, knot in enumerate(knots)
    ]


def _segments(knots: list[int]) -> list[int]:
    words = []
    for (start, level), (end, next_level) in pairwise(zip(knots, knot_levels(knots), strict=True)):
        shift = 30 - (end - start).bit_length()
        gain = (next_level - level << 14) // ((end - start) << shift >> 16)
        words += [start, level | shift << SEGMENT_SHIFT_AT | gain << SEGMENT_GAIN_AT]
    return words + [_NEVER_REACHED, 0] * (SEGMENTS - len(words) // 2)
