"""The Fourier transform of real samples, in 32-bit integers with no scaling between stages.

Pairs of samples are taken as complex numbers, and transformed by decimation in time: in passes of
radix 4, and one of radix 2 where the size needs it. A last pass splits the result into real bins.

Nothing overflows if the magnitudes of the samples add up to less than 2^19. The first two locals
of each kernel are scratch, and expressions start with them: see `quietcore.viper`.
"""

from array import array

from quietcore.buffers import filled
from quietcore.viper import const, micropython, ptr16, ptr32, uint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

#: A sine of 1 is this power of 2.
SINE_BITS = const(11)
SUM_BITS = const(19)


@micropython.viper
def fill_turns(turns: ptr32, quarter: int, shift: int) -> int:
    """A quarter of a turn has 2^(15 - shift) steps."""
    for step in range(quarter + 1):
        # Taylor's series for a Q15 share of a quarter turn. Its last term makes up for the rest.
        x = step << shift
        square = x * x >> 15
        sine = 21167 - (square * (2611 - (square * (153 - (square * 5 >> 15)) >> 15)) >> 15)
        sine = x * (51472 - (square * sine >> 15)) + (1 << 29 - SINE_BITS) >> 30 - SINE_BITS
        turns[2 * (quarter - step)] = turns[2 * step + 1] = turns[4 * quarter - 2 * step + 1] = sine
        turns[2 * (quarter + step)] = turns[2 * (3 * quarter - step)] = 0 - sine
        turns[4 * quarter + 2 * step + 1] = 0 - sine
    return 0


@micropython.viper
def first_pass(p: ptr32, a: int, samples: ptr32, at: int, z: ptr32, order: ptr16, size: int) -> int:
    """Butterflies that need no turning. `order` gives their places, which are bit-reversed."""
    x0 = uint((at << 2) + uint(samples))
    x1 = uint(size + x0); x2 = uint(size + x1); x3 = uint(size + x2)
    z_at = uint(z)
    a = size
    while a:
        a -= 8
        group = a
        p = ptr32(a + x0); r0 = p[0]; i0 = p[1]
        p = ptr32(a + x1); r1 = p[0]; i1 = p[1]
        p3 = ptr32(a + x3)
        p = ptr32(a + x2)
        a = p[0]; r2 = a - r0; r0 = a + r0
        a = p[1]; i2 = a - i0; i0 = a + i0
        a = group; p = ptr32(order[a >> 3] + z_at)
        a = p3[0]; r3 = a - r1; a += r1; p[0] = a + r0; a -= r0; p[4] = 0 - a
        a = p3[1]; i3 = a - i1; a += i1; p[1] = a + i0; a -= i0; p[5] = 0 - a
        a = i3; p[6] = a - r2; p[2] = 0 - a - r2
        a = r3; p[3] = a - i2; p[7] = 0 - a - i2
        a = group
    return 0


@micropython.viper
def later_passes(a: int, b: int, z: ptr32, turns: ptr32, size: int) -> int:
    """These share a kernel, because a call costs as much as four butterflies."""
    z_at = uint(z)
    turns_at = uint(turns)
    end = size << 2
    span = 32
    step = size >> 1
    # Join each four transforms of `span` bytes, again and again.
    while span <= size:
        leap = span << 2
        z1 = uint(span + z_at); z2 = uint(span + z1); z3 = uint(span + z2)
        turn = first = 0
        a = span
        while a:
            b = turn
            p0 = ptr32(b + turns_at); c2 = p0[0]; s2 = p0[1]
            p0 = ptr32(b + b + turns_at); c1 = p0[0]; s1 = p0[1]
            p0 = ptr32(b + b + b + turns_at); c3 = p0[0]; s3 = p0[1]
            turn = b + step
            a = first
            while a < end:
                following = a + leap
                p0 = ptr32(a + z_at); p1 = ptr32(a + z1); p2 = ptr32(a + z2); p3 = ptr32(a + z3)
                a = p2[0]; b = p2[1]
                t = a * s2; a *= c2; r2 = b * s2 + a >> SINE_BITS; i2 = b * c2 - t >> SINE_BITS
                a = p3[0]; b = p3[1]
                t = a * s3; a *= c3; a = b * s3 + a >> SINE_BITS; b = b * c3 - t >> SINE_BITS
                r3 = a - r2; r2 = a + r2; i3 = b - i2; i2 = b + i2
                a = p1[0]; b = p1[1]
                t = a * s1; a *= c1; a = b * s1 + a >> SINE_BITS; t = b * c1 - t >> SINE_BITS
                b = p0[0]
                p0[0] = b + a + r2; p2[0] = b + a - r2; p1[0] = b - a - i3; p3[0] = b - a + i3
                a = t; b = p0[1]
                p0[1] = b + a + i2; p2[1] = b + a - i2; p1[1] = b - a + r3; p3[1] = b - a - r3
                a = following
            a = first
            a += 8
            first = a
            a -= span
        span = leap
        step >>= 2

    # Two halves may be left to join.
    if span == size << 1:
        for one in range(0, size >> 1, 2):
            other = one + (size >> 1)
            a = turns[2 * one]; b = turns[2 * one + 1]
            r2 = a * z[other] + b * z[other + 1] >> SINE_BITS
            i2 = a * z[other + 1] - b * z[other] >> SINE_BITS
            z[other] = z[one] - r2; z[other + 1] = z[one + 1] - i2
            z[one] = z[one] + r2; z[one + 1] = z[one + 1] + i2

    # Split the complex transform into the real one. With L and H for bin k and the conjugate of
    # its mirror, and W for k's turn, bin k becomes H + (L - H)(1 - iW) / 2.
    z[size] = z[0]; z[size + 1] = z[1]
    a = size << 1
    # The bin in the middle is its own mirror.
    z[(size >> 1) + 1] = 0 - z[(size >> 1) + 1]
    while a:
        a -= 8
        place = a
        low = ptr32(a + turns_at); cosine = low[0]; b = low[1]; sine = b - (1 << SINE_BITS)
        low = ptr32(a + z_at); high = ptr32(0 - a + end + z_at)
        a = high[0]; a = low[0] - a; b = high[1]; b = low[1] + b
        t = a * sine
        t = b * cosine - t >> SINE_BITS + 1
        a *= cosine
        b *= sine; a = 0 - a - b >> SINE_BITS + 1
        b = high[1]; high[1] = a - low[1]; low[1] = a - b
        a = t
        b = low[0]; low[0] = a + high[0]; high[0] = b - a
        a = place
    return 0


def turn_table(size: int) -> array:
    """The cosine and sine of each step, over three quarters of a turn of `size` steps."""
    turns, shift = filled("i", 3 * size // 2 + 2), 0
    while size << shift < 1 << 17:
        shift += 1
    fill_turns(turns, size >> 2, shift)
    return turns


class Fft:
    """`size` is a power of 2, from 8 to 2^13."""

    def __init__(self, size: int) -> None:
        self.turns = turn_table(size)
        #: Each bin's real and imaginary part.
        self.bins = filled("i", size + 2)
        order = filled("H", size >> 3)
        done = 1
        while done < len(order):
            for group in range(done):
                order[done + group] = order[group] + 2 * size // done
            done *= 2

        # Defaults are quicker to reach than attributes and globals.
        @micropython.native
        def transform(  # type: ignore[no-untyped-def]
            samples, at, bins=self.bins, turns=self.turns, order=order, size=size,
            first_pass=first_pass, later_passes=later_passes,
        ):  # fmt: skip
            first_pass(turns, 0, samples, at, bins, order, size)
            later_passes(0, 0, bins, turns, size)

        #: Fills `bins` from the samples, from word `at` on.
        self.transform: Callable[[array, int], None] = transform
