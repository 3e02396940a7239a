"""Small integer helpers."""

from quietcore.viper import micropython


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
            root = (root - bit >> 1) + bit
        else:
            root = root - bit >> 1
        bit >>= 2
    return root
