"""When a result is worth a packet. All times are counted in samples."""

from array import array

from quietcore.spec import require
from quietcore.viper import const, micropython, ptr32

MAX_BATCH = const(32)
MAX_SAMPLES = const(1_000_000)
POSITION_MASK = const(0xFFFFFF)
SETTING_WORDS = const(7)

# The words of `tally`: the settings, then the running state.
_HEARTBEAT = const(0)
_DEADBAND = const(1)
_DEBOUNCE = const(2)
_LATENCY = const(3)
_BATCH = const(4)
_REST_PER_PACKET = const(5)
_REST_PER_BYTE = const(6)
_POSITION = const(7)
_REPORTED = const(8)
_STREAK = const(9)
_QUEUED = const(10)
_DUE_IN = const(11)
_REST = const(12)
_MERGED = const(13)
_PREVIOUS = const(14)
#: From here on, pairs of position and result, with room for one more than a batch.
EVENTS = const(15)

_STATUS_BITS = const(2)
_STATUS_MASK = const(3)


@micropython.viper
def observe(tally: ptr32, result: int) -> int:
    """Queue the result if it is news; return 1 if a packet should go now.

    It is called with a policy's `tally` directly, as a method would cost more than the work.
    """
    position = tally[_POSITION]
    tally[_POSITION] = (position + 1) & POSITION_MASK
    reported = tally[_REPORTED]
    queued = tally[_QUEUED]
    due_in = tally[_DUE_IN] - 1 if tally[_DUE_IN] else 0
    rest = tally[_REST] - 1 if tally[_REST] else 0

    moved = (result >> _STATUS_BITS) - (reported >> _STATUS_BITS)
    new_status = (result ^ reported) & _STATUS_MASK
    streak = 0
    if new_status or moved > tally[_DEADBAND] or 0 - moved > tally[_DEADBAND]:
        # A class must stay the same, but a quantity only outside its deadband.
        streak = tally[_STREAK] + 1 if tally[_DEADBAND] or result == tally[_PREVIOUS] else 1
        tally[_PREVIOUS] = result
    if reported < 0 or (new_status and result & _STATUS_MASK):
        streak = tally[_DEBOUNCE]
        due_in = 0
    changed = streak >= tally[_DEBOUNCE]
    tally[_STREAK] = 0 if changed else streak
    if changed:
        tally[_REPORTED] = reported = result
        if due_in > tally[_LATENCY]:
            due_in = tally[_LATENCY]

    if changed or (queued == 0 and due_in == 0 and rest == 0):
        tally[EVENTS + 2 * queued] = position
        tally[EVENTS + 2 * queued + 1] = reported
        queued += 1
    if queued > tally[_BATCH]:
        # The radio is resting and the packet is full: the briefest state joins the one before.
        briefest = EVENTS
        least = POSITION_MASK
        queued -= 1
        for event in range(EVENTS, EVENTS + 2 * queued, 2):
            lasted = (tally[event + 2] - tally[event]) & POSITION_MASK
            if lasted < least:
                least = lasted
                briefest = event
        for word in range(briefest, EVENTS + 2 * queued):
            tally[word] = tally[word + 2]
        tally[_MERGED] = (tally[_MERGED] + 1) & POSITION_MASK
    if queued == tally[_BATCH]:
        due_in = 0

    tally[_QUEUED] = queued
    tally[_DUE_IN] = due_in
    tally[_REST] = rest
    return 1 if due_in == 0 and rest == 0 else 0


class Policy:
    """Settings: heartbeat, deadband, debounce, latency, batch, and the duty cycle's two terms.

    A packet of n bytes keeps the next away for (per packet + n * per byte) / 256 samples.
    """

    def __init__(self, settings: list[int]) -> None:
        heartbeat, deadband, debounce, latency, batch, per_packet, per_byte = settings
        require("the heartbeat", heartbeat, 1, MAX_SAMPLES)
        require("the deadband", deadband, 0, 4095)
        require("the debounce", debounce, 1, MAX_SAMPLES)
        require("the latency", latency, 0, MAX_SAMPLES)
        require("the batch", batch, 1, MAX_BATCH)
        require("the rest per packet", per_packet, 0, 256 * MAX_SAMPLES)
        require("the rest per byte", per_byte, 0, 2 * MAX_SAMPLES)
        self.tally = array("i", settings + [0] * (EVENTS - SETTING_WORDS + 2 * (batch + 1)))
        self.tally[_REPORTED] = -1

    @property
    def queued(self) -> int:
        return self.tally[_QUEUED]

    @property
    def merged(self) -> int:
        return self.tally[_MERGED]

    def rest(self, packet_bytes: int) -> None:
        """Keep the duty cycle after an attempt to send, whether it worked or not."""
        tally = self.tally
        tally[_REST] = (tally[_REST_PER_PACKET] + tally[_REST_PER_BYTE] * packet_bytes + 255) >> 8

    def delivered(self) -> None:
        self.tally[_QUEUED] = 0
        self.tally[_DUE_IN] = self.tally[_HEARTBEAT]
