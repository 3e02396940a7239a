"""Exact winner search. The lowest index wins a tie.

Both kernels drop a neuron once its partial distance reaches the best so far, so they are quickest
with the most varied features first. They are dense because viper keeps only a kernel's first two
locals in registers, and indexes cheaply only by constants. So `d` (a difference) and `s` (the sum
of squares) are scratch parameters, and pointers walk through unrolled blocks. Rows are padded with
zeros to whole blocks.
"""

from quietcore.viper import const, micropython, ptr16, ptr32, uint

# The words of `search`.
STRIDE = const(0)
NEURONS = const(1)
WINNER = const(2)
DISTANCE = const(3)
SEARCH_WORDS = const(4)

#: Above this many features, `search_wide` is the quicker.
NARROW_FEATURES = const(16)
NARROW_BLOCK = const(4)
WIDE_BLOCK = const(8)

# Twice this exceeds any distance; the doubled constant itself would be an object.
_HALF_FAR = const(0x3FFFFFFF)


@micropython.viper
def search_narrow(d: int, s: int, weights: ptr16, sample: ptr16, search: ptr32) -> int:
    """Sensors change slowly: the last winner sets a bound that one feature mostly exceeds."""
    stride = search[STRIDE]
    row_bytes = stride + stride
    weights_at = uint(weights)
    sample_at = uint(sample)
    first = sample[0]
    best = _HALF_FAR
    best += best
    winner = neuron = search[WINNER]
    end = neuron + 1
    for _lap in range(2):
        while neuron < end:
            d = (first - weights[neuron * stride]) >> 4
            if d * d < best:
                row = neuron * row_bytes
                offset = s = 0
                while s < best:
                    if offset == row_bytes:
                        best = s
                        winner = neuron
                        break
                    w = ptr16(weights_at + (row + offset))
                    x = ptr16(sample_at + offset)
                    d = x[0]; s = (d := (d - w[0]) >> 4) * d + s
                    d = x[1]; s = (d := (d - w[1]) >> 4) * d + s
                    d = x[2]; s = (d := (d - w[2]) >> 4) * d + s
                    d = x[3]; s = (d := (d - w[3]) >> 4) * d + s
                    offset += 2 * NARROW_BLOCK
            neuron += 1
        # One more than the bound lets an equal neuron of lower index win the second lap.
        best += 1
        neuron = 0
        end = search[NEURONS]
    search[WINNER] = winner
    search[DISTANCE] = best - 1
    return winner


@micropython.viper
def search_wide(d: int, s: int, weights: ptr16, sample: ptr16, search: ptr32) -> int:
    """The neuron nearest in the first block sets the bound. `search` has a spare word a neuron."""
    row_bytes = search[STRIDE] << 1
    neurons = search[NEURONS]
    weights_at = uint(weights)
    sample_at = uint(sample)
    x0 = sample[0]; x1 = sample[1]; x2 = sample[2]; x3 = sample[3]
    x4 = sample[4]; x5 = sample[5]; x6 = sample[6]; x7 = sample[7]
    best = _HALF_FAR
    winner = 0
    for neuron in range(neurons):
        w = ptr16(weights_at + neuron * row_bytes)
        s = (d := (x0 - w[0]) >> 4) * d
        s = (d := (x1 - w[1]) >> 4) * d + s
        s = (d := (x2 - w[2]) >> 4) * d + s
        s = (d := (x3 - w[3]) >> 4) * d + s
        s = (d := (x4 - w[4]) >> 4) * d + s
        s = (d := (x5 - w[5]) >> 4) * d + s
        s = (d := (x6 - w[6]) >> 4) * d + s
        s = (d := (x7 - w[7]) >> 4) * d + s
        search[neuron + SEARCH_WORDS] = s
        if s < best:
            best = s
            winner = neuron

    best = _HALF_FAR
    best += best
    neuron = winner
    end = neuron + 1
    for _lap in range(2):
        while neuron < end:
            s = search[neuron + SEARCH_WORDS]
            offset = 2 * WIDE_BLOCK
            while s < best:
                if offset == row_bytes:
                    best = s
                    winner = neuron
                    break
                w = ptr16(weights_at + (neuron * row_bytes + offset))
                x = ptr16(sample_at + offset)
                d = x[0]; s = (d := (d - w[0]) >> 4) * d + s
                d = x[1]; s = (d := (d - w[1]) >> 4) * d + s
                d = x[2]; s = (d := (d - w[2]) >> 4) * d + s
                d = x[3]; s = (d := (d - w[3]) >> 4) * d + s
                d = x[4]; s = (d := (d - w[4]) >> 4) * d + s
                d = x[5]; s = (d := (d - w[5]) >> 4) * d + s
                d = x[6]; s = (d := (d - w[6]) >> 4) * d + s
                d = x[7]; s = (d := (d - w[7]) >> 4) * d + s
                offset += 2 * WIDE_BLOCK
            neuron += 1
        best += 1
        neuron = 0
        end = neurons
    search[WINNER] = winner
    search[DISTANCE] = best - 1
    return winner
