"""Scales integer readings to a sample: 12-bit levels, stored in the top bits of 16-bit words."""

from array import array

from quietcore.formats.spec import CHANNEL_WORDS, MAX_READING
from quietcore.viper import const, micropython, ptr16, ptr32, uint

TOP_LEVEL = const(4095)
#: Added to each sample, so that shifting a difference right by 4 rounds it to the nearest level.
HALF_LEVEL = const(8)
GAIN_BITS = const(17)
MAX_LIMIT = const(0x3FFF)
_CHANNEL_BYTES = const(20)

#: A skewed feature is scaled in this many straight segments, of two words each. The first is where
#: the segment starts, from the low end. The second holds the level there, the left shift that
#: makes the segment's length a 30-bit number, and the gain.
SEGMENTS = const(8)
SEGMENT_SHIFT_AT = const(12)
SEGMENT_GAIN_AT = const(17)
#: An entry's first word is the reading's number and, from this bit, where its segments start.
SEGMENTS_AT = const(8)
SOURCE_MASK = const(0xFF)
#: A feature's level is multiplied by its relevance, for which this is 1.
FULL_RELEVANCE = const(4096)


def check_channels(channels: array, features: int) -> None:
    """Refuse what could make `scale` overflow, or read out of bounds. No segment's content can."""
    for at in range(0, features * CHANNEL_WORDS, CHANNEL_WORDS):
        source, low, shift, limit, gain = channels[at : at + CHANNEL_WORDS]
        segments = source >> SEGMENTS_AT
        if not (
            source & SOURCE_MASK < features
            and (segments == 0 or 0 < segments <= len(channels) - 2 * SEGMENTS)
            and abs(low) <= MAX_READING
            and 0 <= shift <= 16
            and 0 < limit <= MAX_LIMIT
            and 0 <= gain * limit <= TOP_LEVEL << GAIN_BITS
        ):
            raise ValueError("a feature's scaling is impossible")


@micropython.viper
def scale(
    feature: int, offset: int, readings: ptr32, channels: ptr32, relevances: ptr16, sample: ptr16
) -> int:
    """Fill `sample`; return how many levels clamping cut off, at most 16 ranges per feature.

    `feature` counts down from the number of features, and `offset` is scratch. What is cut off
    counts in full, however irrelevant its feature is.
    """
    channels_at = uint(channels)
    excess = 0
    while feature:
        feature -= 1
        entry = ptr32(feature * _CHANNEL_BYTES + channels_at)
        offset = entry[0] & SOURCE_MASK
        offset = readings[offset]
        offset = reading = offset - entry[1]
        offset >>= entry[2]
        if offset < 0 or offset > entry[3]:
            limit = entry[3]
            beyond = offset - limit if offset > 0 else 0 - offset
            offset = TOP_LEVEL if offset > 0 else 0
            if beyond > limit << 4:
                beyond = limit << 4
            excess += beyond * (entry[4] >> 4) >> (GAIN_BITS - 4)
        elif entry[0] > SOURCE_MASK:
            # A binary search, in steps of 4, 2 and 1 segments of 8 bytes.
            offset = entry[0] >> SEGMENTS_AT << 2
            entry = ptr32(offset + channels_at)
            if reading >= entry[8]:
                offset += 32
                entry = ptr32(offset + channels_at)
            if reading >= entry[4]:
                offset += 16
                entry = ptr32(offset + channels_at)
            if reading >= entry[2]:
                entry = ptr32(offset + 8 + channels_at)
            word = entry[1]
            offset = (reading - entry[0]) << (word >> SEGMENT_SHIFT_AT & 31) >> 16 & 0x3FFF
            offset = (offset * (word >> SEGMENT_GAIN_AT) + 8192 >> 14) + (word & TOP_LEVEL)
            if offset >> 12:
                offset = TOP_LEVEL
        else:
            offset = (offset * entry[4] + (1 << (GAIN_BITS - 1))) >> GAIN_BITS
        sample[feature] = (offset * relevances[feature] >> 8) + HALF_LEVEL
    return excess
