"""What to watch each feature for, from its training rows. The host and a node share this."""

from array import array

from quietcore.fixed import square_root
from quietcore.signals.scale import TOP_LEVEL
from quietcore.viper import const
from quietcore.watch import FRACTION_BITS, MAX_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

#: The running mean follows 2^this samples.
USUAL_SMOOTHING_BITS = const(3)
#: A long log is thinned to runs of this many consecutive rows, and to this many rows in all.
RUN_ROWS = const(16)
MOST_ROWS = const(2000)

_BLOCKS = const(16)
# The training range is scaled to at most this, which leaves room for a drifting feature's limit.
_SPAN = const(1023)
_DRIFT_RANGES = const(8)
_ROWS_PER_NEURON = const(25)


def neurons_for(rows: int) -> int:
    """For a map without labels. A larger one would fit its own rows better than any others."""
    return max(4, min(rows // _ROWS_PER_NEURON, 64))


def is_kept(row: int, rows: int, most: int) -> bool:
    """Whether a row is among the at most `most` that stand for all of them."""
    if rows <= most:
        return True
    runs = most // RUN_ROWS
    return row % (rows // runs) < RUN_ROWS and row // (rows // runs) < runs


def plan_feature(readings: "Sequence[int]", low: int, high: int, bits: int) -> list[int]:
    """Its words of a spec's `watch`. Readings beyond `low` and `high` are outliers."""
    shift = 0
    while high - low >> shift > _SPAN:
        shift += 1
    values, span = array("h"), high - low >> shift
    for reading in readings:
        values.append(max(low, min(reading, high)) - low >> shift)
    count = len(values)
    if count < 2 or min(values) == max(values):
        return [low, 0, 0, 0, 0]

    # These all have FRACTION_BITS.
    mean = centre = (sum(values) << FRACTION_BITS) // count
    follower, reach, stray, jump = values[0] << FRACTION_BITS, 0, 0, 0
    for value in values:
        value <<= FRACTION_BITS
        mean += value - mean >> bits
        follower += value - follower >> bits
        reach, jump = max(reach, abs(mean - centre)), max(jump, abs(value - follower))
        stray += abs(mean - centre)
    steps = sorted([abs(values[at] - values[at - 1]) for at in range(1, count)])
    noise = (sum(steps) << FRACTION_BITS) // len(steps)
    wander, is_drifting = _wander(values, noise)

    # About three standard deviations beyond the farthest that the mean went, or for a short log,
    # beyond where noise alone takes it. A feature that wandered gets more room.
    limit = (
        max(reach + 4 * (stray // count), 5 * noise // _root(2 << bits)) + wander >> FRACTION_BITS
    )
    jump = max(3 * jump >> FRACTION_BITS, 1) if is_drifting else 0
    limit = _DRIFT_RANGES * span if is_drifting else max(limit, span >> 5, 1)
    middle = (centre >> FRACTION_BITS << shift) + (1 << shift >> 1)
    # About two standard deviations of the noise. Only the smallest steps are sure to be noise.
    slack = 0 if is_drifting else min(12 * steps[count // 10] * TOP_LEVEL // span, TOP_LEVEL)
    return [min(low + middle, high), shift, min(limit, MAX_LIMIT), jump, slack]


def _wander(values: array, noise: int) -> tuple[int, bool]:
    """How much more the means of blocks of rows differ than noise explains, and whether they drift.

    Noise and cycles turn back often, and a machine that is switched moves in one step. Drift does
    neither.
    """
    size = len(values) // _BLOCKS
    if size < 2:
        return 0, False
    means = [
        (sum(values[at : at + size]) << FRACTION_BITS) // size
        for at in range(0, size * _BLOCKS, size)
    ]
    steps = [abs(means[at] - means[at - 1]) for at in range(1, _BLOCKS)]
    spread = max(means) - min(means)
    wander = max(spread - 4 * noise // _root(size), 0)
    is_smooth = sum(steps) < 4 * spread and 5 * max(steps) < 3 * spread
    return wander, is_smooth and wander > 0 and spread > 4 * noise


def _root(number: int) -> int:
    return (square_root(number << 2) + 1) >> 1
