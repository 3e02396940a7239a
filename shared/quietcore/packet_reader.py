"""Undoes `packet.PacketWriter`. It is apart because a node never reads a packet."""

import struct

from quietcore.packet import (
    BOOT_MASK,
    COUNTERS,
    HAS_COUNTERS,
    HEADER,
    HEADER_BYTES,
    MAX_PACKET_BYTES,
    TAG_BYTES,
    VERSION,
)
from quietcore.policy import POSITION_MASK
from quietcore.result import MAX_RESULT


def _varints(content: bytes) -> list[int]:
    found = []
    value = shift = 0
    for byte in content:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            found.append(value)
            value = shift = 0
        elif shift > 21:
            raise ValueError("a number is too long")
    if shift:
        raise ValueError("the last number is cut short")
    return found


class Packet:
    """A packet's fields. They mean nothing until the tag has been checked."""

    def __init__(self, packet: bytes) -> None:
        if not HEADER_BYTES + TAG_BYTES < len(packet) <= MAX_PACKET_BYTES:
            raise ValueError("the packet has an impossible length")
        flags, node, sequence, position, position_top = struct.unpack_from(HEADER, packet)
        if flags >> 5 != VERSION:
            raise ValueError(f"the packet has version {flags >> 5}, not {VERSION}")
        self.node: int = node
        self.sequence: int = sequence
        self.boots: int = flags & BOOT_MASK
        self.signed, self.tag = packet[:-TAG_BYTES], packet[-TAG_BYTES:]

        fields = _varints(self.signed[HEADER_BYTES:])
        if not flags & HAS_COUNTERS:
            fields = [0] * COUNTERS + fields
        if len(fields) % 2 or len(fields) < COUNTERS:
            raise ValueError("the packet's last event is cut short")
        self.sensor_errors, self.radio_errors, self.merged = fields[:COUNTERS]
        #: (position, result), oldest first. The last is the node's present state.
        self.events: list[tuple[int, int]] = []
        position |= position_top << 16
        for at in range(COUNTERS, len(fields), 2):
            position += fields[at - 1] if self.events else 0
            if fields[at] > MAX_RESULT:
                raise ValueError("the packet holds an impossible result")
            self.events.append((position & POSITION_MASK, fields[at]))
