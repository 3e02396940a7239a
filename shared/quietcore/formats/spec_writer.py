"""Packs a model's spec. It is separate from the parser because most nodes never pack one."""

from array import array

from quietcore.formats.spec import CHANNEL_WORDS, FIRST_HEADER_BYTES, HEADER
from quietcore.signals.scale import GAIN_BITS, MAX_LIMIT, TOP_LEVEL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def channel(source: int, low: int, high: int) -> list[int]:
    """The scaler's entry that maps reading number `source` from low..high to all levels."""
    shift = 0
    while (high - low) >> shift > MAX_LIMIT:
        shift += 1
    limit = (high - low) >> shift
    return [source, low, shift, limit, (TOP_LEVEL << GAIN_BITS) // limit]


def pack_spec(
    channels: "Sequence[int]",
    settings: bytes,
    template: "Sequence[int]" = (),
    segments: "Sequence[int]" = (),
    watch: "Sequence[int]" = (),
    **header: int,
) -> bytes:
    """`header` gives the kind, classes, rows, steps and seed, and any of the added fields."""
    header["features"] = len(channels) // CHANNEL_WORDS
    header["setting_words"] = len(settings) // 4
    header["segment_words"] = len(segments)
    header["watch_words"] = len(watch)
    header["added_bytes"] = HEADER.size - FIRST_HEADER_BYTES
    for name in ("capped", "commonest"):
        header.setdefault(name, 0)
    return (
        HEADER.pack(**header)
        + bytes(array("i", channels))
        + bytes(array("i", segments))
        + settings
        + bytes(array("i", watch))
        + bytes(array("i", template))
    )
