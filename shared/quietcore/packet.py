"""Uplink packets: results and counters under a keyed tag, and never a reading."""

import struct
from hashlib import sha256

from quietcore import varint
from quietcore.policy import EVENTS, MAX_BATCH, POSITION_MASK, Policy
from quietcore.viper import const

VERSION = const(1)
KEY_BYTES = const(32)
HEADER_BYTES = const(10)
TAG_BYTES = const(4)
BOOT_MASK = const(0x0F)
MAX_SEQUENCE = const(0x3FFFFFFF)
COUNTER_MASK = const(0x3FFF)
#: Sequence numbers are reserved in flash this many at a time, and each boot starts a new block.
SEQUENCE_BLOCK = const(4096)

HEADER = "<BHIHB"
HAS_COUNTERS = const(0x10)
COUNTERS = const(3)
_SHA256_BLOCK = const(64)
# The most that one event and the counters take, then each further event.
_LONGEST_SINGLE = const(HEADER_BYTES + 2 + 2 * COUNTERS + TAG_BYTES)
_LONGEST_EVENT = const(6)
MAX_PACKET_BYTES = _LONGEST_SINGLE + _LONGEST_EVENT * (MAX_BATCH - 1)

#: Starts each packet on a serial line; its length follows.
LINE_SYNC = b"\xa5\xc3"


def batch_that_fits(max_bytes: int) -> int:
    return min(MAX_BATCH, 1 + (max_bytes - _LONGEST_SINGLE) // _LONGEST_EVENT)


class Signer:
    """HMAC-SHA256, cut to the tag. MicroPython has no hmac module."""

    def __init__(self, key: bytes) -> None:
        block = key + bytes(_SHA256_BLOCK - len(key))
        self._inner = bytes(byte ^ 0x36 for byte in block)
        self._outer = bytes(byte ^ 0x5C for byte in block)

    def tag(self, content: bytes) -> bytes:
        return sha256(self._outer + sha256(self._inner + content).digest()).digest()[:TAG_BYTES]


class PacketWriter:
    """Packs what a policy has queued."""

    def __init__(self, node: int, key: bytes) -> None:
        self._node = node
        self._signer = Signer(key)
        self._buffer = bytearray(MAX_PACKET_BYTES)
        self.sensor_errors = 0
        self.radio_errors = 0

    def pack(self, policy: Policy, boots: int, sequence: int) -> bytes:
        buffer, tally = self._buffer, policy.tally
        counters = (self.sensor_errors, self.radio_errors, policy.merged)
        flags = VERSION << 5 | (HAS_COUNTERS if any(counters) else 0) | boots & BOOT_MASK
        first = tally[EVENTS]
        struct.pack_into(
            HEADER, buffer, 0, flags, self._node, sequence, first & 0xFFFF, first >> 16
        )
        at = HEADER_BYTES
        if flags & HAS_COUNTERS:
            for counter in counters:
                at = varint.put(buffer, at, counter & COUNTER_MASK)
        for word in range(EVENTS, EVENTS + 2 * policy.queued, 2):
            if word > EVENTS:
                at = varint.put(buffer, at, (tally[word] - tally[word - 2]) & POSITION_MASK)
            at = varint.put(buffer, at, tally[word + 1])
        content = bytes(buffer[:at])
        return content + self._signer.tag(content)
