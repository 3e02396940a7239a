"""Kernels on planes: each channel's window less its mean, scaled so that its peak has 13 bits.

A quiet signal thus keeps as many digits as a loud one. The window is a multiple of 4 samples.
"""

from array import array

from quietcore.viper import const, micropython, ptr32, uint

#: A mean has this many fraction bits. So a plane holds (sample - mean) * 2^(this - its shift).
MEAN_BITS = const(13)
PEAK_BITS = const(13)
#: A product of two values of a plane loses this many bits, so that 1,024 of them can be added up.
PRODUCT_SHIFT = const(6)
#: Lengths and places within a window have this many fraction bits.
PLACE_BITS = const(8)

# The words of `found`.
SHIFT = const(0)
PEAK = const(1)
SQUARES = const(2)
#: The sum of the fourth powers, divided by 2^32.
FOURTHS = const(3)
FOUND_WORDS = const(4)


@micropython.viper
def add_up(p: ptr32, a: int, count: int) -> int:
    """Of `count` words from word `a` on."""
    start = uint((a << 2) + uint(p))
    a = 0
    for place in range(0, count << 2, 16):
        p = ptr32(place + start)
        a += p[0]; a += p[1]; a += p[2]; a += p[3]
    return a


@micropython.viper
def centre(
    a: int, b: int, samples: ptr32, planes: ptr32, at: int, count: int, mean: int, found: ptr32
) -> int:
    """Fill one plane, and `found`."""
    source = uint((at << 2) + uint(samples))
    target = uint((at << 2) + uint(planes))
    x = ptr32(0 + source)
    low = high = x[0]
    a = count << 2
    while a:
        a -= 8
        x = ptr32(a + source)
        b = x[0]
        if b > high:
            high = b
        elif b < low:
            low = b
        b = x[1]
        if b > high:
            high = b
        elif b < low:
            low = b
    a = (high << MEAN_BITS) - mean
    b = mean - (low << MEAN_BITS)
    a = a if a > b else b
    shift = 0
    # The margin keeps a rounded square, and any sum of squares, a small integer on a board.
    while a + 2 >> PEAK_BITS:
        a >>= 1
        shift += 1
    found[SHIFT] = shift
    found[PEAK] = a

    mean -= 1 << shift >> 1
    squares = fourths = 0
    a = count << 2
    while a:
        a -= 8
        place = a
        x = ptr32(a + source); y = ptr32(a + target)
        a = x[0]; a = (a << MEAN_BITS) - mean >> shift; y[0] = a; a *= a
        b = x[1]; b = (b << MEAN_BITS) - mean >> shift; y[1] = b; b *= b
        squares = (a + b >> PRODUCT_SHIFT) + squares
        a >>= 12; b >>= 12; b *= b
        fourths = (a * a + b >> 8) + fourths
        a = place
    found[SQUARES] = squares
    found[FOURTHS] = fourths
    return 0


@micropython.viper
def dot(planes: ptr32, one: int, other: int, start: int, end: int) -> int:
    """The sum of two planes' products between two places. A sample at an end counts in part."""
    first = start >> PLACE_BITS
    last = end - 1 >> PLACE_BITS
    total = 0
    for at in range(first, last + 1):
        total += planes[one + at] * planes[other + at] >> PRODUCT_SHIFT
    product = planes[one + first] * planes[other + first] >> PRODUCT_SHIFT
    total -= product * (start - (first << PLACE_BITS)) >> PLACE_BITS
    product = planes[one + last] * planes[other + last] >> PRODUCT_SHIFT
    return total - (product * ((last + 1 << PLACE_BITS) - end) >> PLACE_BITS)


@micropython.native
def mean_of(samples: array, at: int, count: int) -> int:
    total = add_up(samples, at, count)
    return (total // count << MEAN_BITS) + (total % count << MEAN_BITS) // count


@micropython.native
def shifted(value: int, bits: int) -> int:
    """Times 2^bits, rounded."""
    return value << bits if bits >= 0 else (value >> -1 - bits) + 1 >> 1
