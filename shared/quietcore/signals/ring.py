"""Takes frames out of the ring of counts that a free-running ADC fills."""

from quietcore.viper import const, micropython, ptr16, ptr32

# The words of `shape`.
SIZE = const(0)
CHANNELS = const(1)
#: The ADC goes round its channels this many times for each frame.
ROUNDS = const(2)
#: 4,096 divided by the number of channels.
SHARE = const(3)


@micropython.viper
def take_frames(ring: ptr16, at: int, block: ptr16, frames: int, shape: ptr32) -> int:
    """Fill `block` from word `at` on; return the word after. The ring holds whole frames.

    An ADC converts its channels in turn, and the delay would look like a phase shift. So each is
    interpolated between the frame's first two rounds, at the moment of the last one's conversion.
    """
    channels = shape[CHANNELS]
    stride = channels * shape[ROUNDS]
    for frame in range(frames):
        for channel in range(channels):
            count = ring[at + channel]
            if weight := (channels - 1 - channel) * shape[SHARE]:
                count += (ring[at + channel + channels] - count) * weight + 2048 >> 12
            block[frame * channels + channel] = count
        at += stride
        if at == shape[SIZE]:
            at = 0
    return at
