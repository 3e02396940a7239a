"""Rows from the host, through the same model, policy and packets as a sensor's would go."""

import struct
from time import ticks_diff, ticks_us

from quietcore import protocol, row_codec
from quietcore.buffers import filled
from quietcore.model import Model
from quietcore.packet import KEY_BYTES, PacketWriter
from quietcore.policy import SETTING_WORDS, Policy, observe
from quietcore.spec import require
from quietfw import health


class RowStream:
    """Each reply starts with the microseconds spent in the core, so serial time is left out."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._cursor = filled("i", row_codec.CURSOR_WORDS)
        self._kept = bytearray()
        self._policy: Policy | None = None
        self._sequence = 0
        self._clock_reads_us = _time_clock_reads()

    def start_reporting(self, payload: bytes) -> None:
        size = 4 * SETTING_WORDS
        require("the policy's size", len(payload), size + KEY_BYTES, size + KEY_BYTES)
        self._policy = Policy(list(struct.unpack_from("<7i", payload)))
        self._writer = PacketWriter(0, payload[size:])
        self._sequence = 0
        self.model.start_stream()

    def take(self, kind: int, payload: bytes) -> bytes:
        cursor, readings = self._cursor, self.model.readings
        width = len(readings) - (kind != protocol.LEARN)
        handle = self._learn if kind == protocol.LEARN else self._search
        if kind == protocol.CLASSIFY:
            handle = self._classify
        self._answers = b""
        rows = busy_us = cursor[row_codec.AT] = 0
        while row_codec.unpack_row(payload, len(payload), cursor, readings, width):
            rows += 1
            if rows > protocol.ROWS_PER_FRAME:
                raise ValueError("too many rows in one frame")
            busy_us += handle()
        return self._timing(busy_us, rows) + self._answers

    def keep(self, payload: bytes) -> None:
        """Store a piece of a small training set, so that its epochs need not cross the link."""
        require("the request's size", len(payload), 4, 255)
        size, at = struct.unpack_from("<HH", payload)
        if at == 0:
            self._kept = bytearray()
            if size > health.spare_bytes():
                raise MemoryError("no room for the rows")
            self._kept = bytearray(size)
        end = require("the piece's end", at + len(payload) - 4, 0, len(self._kept))
        self._kept[at:end] = payload[4:]

    def learn_kept(self, payload: bytes) -> bytes:
        rows = require("the number of rows", len(payload) // 2, 0, protocol.ROWS_PER_FRAME)
        cursor, kept, readings = self._cursor, self._kept, self.model.readings
        size, width, busy_us = len(kept), len(readings), 0
        for at in range(0, 2 * rows, 2):
            cursor[row_codec.AT] = payload[at] | payload[at + 1] << 8
            if not row_codec.unpack_row(kept, size, cursor, readings, width):
                raise ValueError("no row is kept there")
            busy_us += self._learn()
        return self._timing(busy_us, rows)

    def _timing(self, busy_us: int, rows: int) -> bytes:
        return struct.pack("<i", busy_us - rows * self._clock_reads_us // 16)

    def _learn(self) -> int:
        model = self.model
        target = model.readings[-1]
        start = ticks_us()
        model.learn(target)
        return ticks_diff(ticks_us(), start)

    def _search(self) -> int:
        self.model.prepare()
        learner = self.model.learner
        start = ticks_us()
        learner.search()
        return ticks_diff(ticks_us(), start)

    def _classify(self) -> int:
        model, policy = self.model, self._policy
        if not policy:
            raise ValueError("no report policy is set")
        start = ticks_us()
        result = model.classify()
        due = observe(policy.tally, result)
        busy_us = ticks_diff(ticks_us(), start)
        packet = self.packet() if due else b""
        self._answers += struct.pack("<HHB", result, model.novelty, len(packet)) + packet
        return busy_us

    def packet(self) -> bytes:
        """Whatever the policy has queued."""
        policy = self._policy
        if not policy or not policy.queued:
            return b""
        packet = self._writer.pack(policy, 0, self._sequence)
        self._sequence += 1
        policy.rest(len(packet))
        policy.delivered()
        return packet


def _time_clock_reads() -> int:
    # What timing nothing 16 times seems to take.
    total = 0
    for _ in range(16):
        start = ticks_us()
        total += ticks_diff(ticks_us(), start)
    return total
