"""Small integer helpers."""

from quietcore.viper import micropython, ptr16


@micropython.viper
def square_root(value: int) -> int:
    """The square root of a number below 2^31, rounded down."""
    root = 0
    bit = 1 << 15
    while bit:
        trial = root + bit
        # 46341 squared no longer fits in 31 bits.
        if trial < 46341 and trial * trial <= value:
            root = trial
        bit >>= 1
    return root


@micropython.viper
def is_beyond(words: ptr16, at: int, end: int, low: int, high: int) -> int:
    """Whether any of the words from `at` up to `end` is outside low..high."""
    while at < end:
        if words[at] < low or words[at] > high:
            return 1
        at += 1
    return 0
