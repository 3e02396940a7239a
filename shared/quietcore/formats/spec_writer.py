"""Packs a model's spec. It is separate from the parser because most nodes never pack one."""

from array import array

from quietcore.formats.spec import CHANNEL_WORDS, FIRST_HEADER_BYTES, HEADER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def pack_spec(
    channels: "Sequence[int]",
    settings: bytes,
    template: "Sequence[int]" = (),
    segments: "Sequence[int]" = (),
    **header: int,
) -> bytes:
    """`header` gives the kind, classes, rows, steps and seed, and any of the added fields."""
    header["features"] = len(channels) // CHANNEL_WORDS
    header["setting_words"] = len(settings) // 4
    header["segment_words"] = len(segments)
    header["added_bytes"] = HEADER.size - FIRST_HEADER_BYTES
    for name in ("capped", "commonest"):
        header.setdefault(name, 0)
    return (
        HEADER.pack(**header)
        + bytes(array("i", channels))
        + bytes(array("i", segments))
        + settings
        + bytes(array("i", template))
    )
