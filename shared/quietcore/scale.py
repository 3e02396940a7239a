"""From a sensor's integer readings to a sample: 12-bit levels in the top of 16-bit words."""

from array import array

from quietcore.spec import CHANNEL_WORDS, MAX_READING, require
from quietcore.viper import const, micropython, ptr16, ptr32

TOP_LEVEL = const(4095)
#: A sample sits in the middle of its level, so that shifting a difference rounds it.
HALF_LEVEL = const(8)
_GAIN_BITS = const(17)
_MAX_LIMIT = const(0x3FFF)
# A kernel can use only constants of its own module.
_MAX_READING = const(0x1FFFFFFF)


def channel(source: int, low: int, high: int) -> list[int]:
    """The scale table's entry that maps reading number `source` from low..high to all levels."""
    shift = 0
    while (high - low) >> shift > _MAX_LIMIT:
        shift += 1
    limit = (high - low) >> shift
    return [source, low, shift, limit, _gain(limit)]


def _gain(limit: int) -> int:
    return (TOP_LEVEL << _GAIN_BITS) // limit


def check_channels(channels: array) -> None:
    features = len(channels) // CHANNEL_WORDS
    for at in range(0, len(channels), CHANNEL_WORDS):
        source, low, shift, limit, gain = channels[at : at + CHANNEL_WORDS]
        require("a feature's source", source, 0, features - 1)
        require("a feature's low end", low, -MAX_READING, MAX_READING)
        require("a feature's shift", shift, 0, 16)
        require("a feature's span", limit, 1, _MAX_LIMIT)
        require("a feature's gain", gain, _gain(limit), _gain(limit))


@micropython.viper
def scale(at: int, offset: int, readings: ptr32, channels: ptr32, sample: ptr16, count: int) -> int:
    """Fill `sample`; return how many levels clamping cut off, up to 16 spans a feature.

    Readings stay within 2^30 of zero. `at` and `offset` are scratch: only a kernel's first
    two locals live in registers.
    """
    excess = 0
    at = 0
    for feature in range(count):
        offset = (readings[channels[at]] - channels[at + 1]) >> channels[at + 2]
        limit = channels[at + 3]
        gain = channels[at + 4]
        beyond = 0
        if offset < 0:
            beyond = 0 - offset
            offset = 0
        elif offset > limit:
            beyond = offset - limit
            offset = limit
        if beyond:
            if beyond > limit << 4:
                beyond = limit << 4
            excess += beyond * (gain >> 4) >> (_GAIN_BITS - 4)
        sample[feature] = ((offset * gain + (1 << (_GAIN_BITS - 1))) >> _GAIN_BITS << 4) + HALF_LEVEL
        at += 5
    return excess


@micropython.viper
def pick(raw: ptr32, inputs: ptr32, readings: ptr32, count: int) -> int:
    """Make a model's readings of a sensor's. `inputs` holds source, factor and limit for each."""
    for feature in range(count):
        value = raw[inputs[3 * feature]]
        limit = inputs[3 * feature + 2]
        if value > limit:
            readings[feature] = _MAX_READING
        elif value < 0 - limit:
            readings[feature] = 0 - _MAX_READING
        else:
            readings[feature] = value * inputs[3 * feature + 1]
    return 0
