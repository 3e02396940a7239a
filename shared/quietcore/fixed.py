"""Fixed-point stand-ins for the few real functions that the learners need."""

from quietcore.viper import micropython

# exp(-x^2 / 2) in Q14, at x = 0, 1/8, ... 25/8.
_BELL = (
    16384, 16256, 15880, 15272, 14459, 13477, 12367, 11173, 9937, 8701, 7501, 6366, 5319,
    4375, 3543, 2825, 2217, 1713, 1304, 976, 720, 523, 373, 263, 182, 124,
)  # fmt: skip


@micropython.viper
def square_root(value: int) -> int:
    """The whole part of the root of a number below 2^31."""
    root = 0
    bit = 1 << 15
    while bit:
        trial = root + bit
        # 46341 squared no longer fits in 31 bits.
        if trial < 46341 and trial * trial <= value:
            root = trial
        bit >>= 1
    return root


def gaussian(distance: int, sigma: int) -> int:
    """exp(-distance^2 / 2 sigma^2) in Q14, cut to 0 beyond 3 sigma. Both are in one unit."""
    if distance > 3 * sigma:
        return 0
    position = (distance << 11) // max(sigma, 1)
    index = position >> 8
    return _BELL[index] + ((_BELL[index + 1] - _BELL[index]) * (position & 255) >> 8)


def glide(start: int, end: int, done: int, total: int) -> int:
    """The value `done` / `total` of the way from `start` to `end`, geometrically (within 9%)."""
    level = _log2(start) + (_log2(end) - _log2(start)) * done // total
    return (1024 + (level & 1023)) << (level >> 10) >> 10


def _log2(value: int) -> int:
    # Q10, straight between powers of two; `glide` inverts it the same way.
    octave = 0
    while value >> octave > 1:
        octave += 1
    return (octave << 10) + (value << 10 >> octave) - 1024
