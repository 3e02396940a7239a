"""Small integer helpers."""

from quietcore.viper import micropython, ptr16


@micropython.viper
def square_root(value: int) -> int:
    """The square root of a number below 2^31, rounded down."""
    root = 0
    bit = 1 << 15
    bit *= bit if value >> 22 else 32
    while bit:
        root += bit
        if value >= root:
            value -= root
            root = root + bit >> 1
        else:
            root = root - bit >> 1
        bit >>= 2
    return root


@micropython.viper
def is_beyond(words: ptr16, at: int, end: int, low: int, high: int) -> int:
    """Whether any of the words from `at` up to `end` is outside low..high."""
    while at < end:
        if words[at] < low or words[at] > high:
            return 1
        at += 1
    return 0
