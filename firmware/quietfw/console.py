"""Frames over the REPL's own serial line, which stays the owner's to take back."""

import select
import sys
from time import ticks_diff, ticks_ms

from quietcore.frames import MAX_REQUEST_PAYLOAD, FrameReader
from quietcore.viper import const

_CTRL_C = const(3)
_LINE_FEED = const(10)
_RETURN = const(13)
# A silence this long ends a frame that was cut, and makes the next byte the start of something.
_GAP_MS = const(30)


class Console:
    def __init__(self) -> None:
        self.frame = FrameReader(MAX_REQUEST_PAYLOAD)
        #: When the last byte came.
        self.heard_at = ticks_ms()
        self._poll = select.poll()
        self._poll.register(sys.stdin, select.POLLIN)
        self._byte = bytearray(1)
        self._may_be_typed = True

    def receive(self, timeout_ms: int) -> bool:
        """Whether `frame` is now whole. Raises KeyboardInterrupt for the owner's Ctrl-C.

        Frames and noise hold that byte too, so it counts only at the start of a burst.
        """
        frame = self.frame
        if not self._read(0, 1, timeout_ms):
            return False
        if ticks_diff(ticks_ms(), self.heard_at) >= _GAP_MS:
            self._may_be_typed = True
        byte = frame.buffer[0]
        if byte == _CTRL_C and self._may_be_typed:
            raise KeyboardInterrupt
        if byte != _RETURN and byte != _LINE_FEED:
            self._may_be_typed = False

        frame.reset()
        whole = frame.advance()
        while frame.filled and self._read(frame.filled, frame.wanted, _GAP_MS):
            whole = frame.advance()
        if frame.filled:
            self._may_be_typed = True
        self.heard_at = ticks_ms()
        return whole

    def _read(self, start: int, end: int, timeout_ms: int) -> bool:
        # A read of several bytes would block for ever on a frame that was cut.
        ready, read_into = self._poll.ipoll, sys.stdin.buffer.readinto  # type: ignore[attr-defined]
        buffer, byte = self.frame.buffer, self._byte
        for at in range(start, end):
            for _ in ready(timeout_ms):
                break
            else:
                return False
            read_into(byte)
            buffer[at] = byte[0]
        return True

    def send(self, frame: bytes) -> None:
        sys.stdout.buffer.write(frame)
