"""Checks and reads uplink packets, in every format that a node has sent."""

import hmac
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from quietcore.cipher import TAG_BYTES, Cipher
from quietcore.formats import Layout
from quietcore.formats import packet as layout
from quietcore.result import MAX_RESULT, STATUS_MASK, UNFAMILIAR

_cipher = lru_cache(4096)(Cipher)
_HEADER_1 = Layout(
    ("flags", "B"), ("node", "H"), ("sequence", "I"), ("position_low", "H"), ("position_high", "B")
)
_LONGEST_VARINT = 5


class ForgedError(Exception):
    """The packet's tag is not that of the key."""


@dataclass(frozen=True)
class Contents:
    #: The node's sample when it built the packet. Format 1 gives only its last event's.
    position: int
    #: (position, result), oldest first. The last is the node's present state. A result that is a
    #: bare status has the value -1.
    events: list[tuple[int, int]]
    #: Sensor errors, radio errors, merged events and, if there were any, dropped samples.
    #: None if the packet leaves them out.
    counters: tuple[int, ...] | None
    #: The rest is not in format 1. This counts the packets before it since the boot, up to 15.
    index: int | None = None
    model_id: int | None = None
    period_ms: int | None = None
    supply_mv: int | None = None
    is_heartbeat: bool = False
    was_held: bool = False
    #: The diagnoses of unfamiliar events, and perhaps of the present sample, by their position.
    diagnoses: dict[int, int] = field(default_factory=dict)

    @property
    def merged(self) -> int:
        return self.counters[2] if self.counters else 0


class Packet:
    """What can be read without the key. Raises ValueError if it cannot be a packet."""

    def __init__(self, packet: bytes) -> None:
        if not layout.ADDRESS.size + 1 + TAG_BYTES < len(packet) <= layout.MAX_PACKET_BYTES:
            raise ValueError("the packet has an impossible length")
        self._signed, self._tag = packet[:-TAG_BYTES], packet[-TAG_BYTES:]
        address = layout.ADDRESS.unpack(packet[: layout.ADDRESS.size])
        self.version: int = address["version_and_boots"] >> layout.VERSION_SHIFT
        self.boots: int = address["version_and_boots"] & layout.BOOT_MASK
        self.node: int = address["node"]
        self.sequence: int
        if self.version in (2, layout.VERSION):
            self.sequence, self._start = _varint(self._signed, layout.ADDRESS.size)
        elif self.version == 1:
            self._header = _HEADER_1.unpack(self._signed[: _HEADER_1.size])
            self.sequence, self._start = self._header["sequence"], _HEADER_1.size
        else:
            raise ValueError(f"the packet has version {self.version}")

    def open(self, key: bytes) -> Contents:
        """Raises ForgedError, or ValueError if the packet is the key's but makes no sense."""
        header, body = self._signed[: self._start], self._signed[self._start :]
        if self.version == 1:
            self._check(hmac.digest(key, self._signed, "sha256")[:TAG_BYTES])
            return _read_format_1(self._header, body)
        self._check(_cipher(key).tag(self._signed))
        return _read(_cipher(key).crypt(header, body), self.version)

    def _check(self, tag: bytes) -> None:
        if not hmac.compare_digest(tag, self._tag):
            raise ForgedError


def _read(content: bytes, version: int) -> Contents:
    fields = layout.CONTENT.unpack(content[: layout.CONTENT.size])
    flags, numbers = fields["flags"], list(_varints(content, layout.CONTENT.size))
    counters = _take(numbers, 3) if flags & layout.HAS_COUNTERS else None
    if counters and numbers and counters[2] & layout.HAS_DROPPED:
        counters = (*counters[:2], counters[2] & layout.COUNTER_MASK, *_take(numbers, 1))
    period_ms, supply = _take(numbers, 2) if flags & layout.HAS_VITALS else (0, 0)
    now = position = fields["position_high"] << 16 | fields["position_low"]
    events, diagnoses = [], {}
    while len(numbers) > 1:
        earlier, result = _take(numbers, 2)
        position = (position - earlier) & layout.POSITION_MASK
        if version > 2 and result & STATUS_MASK <= UNFAMILIAR:
            result -= layout.HAS_VALUE
            if result & STATUS_MASK == UNFAMILIAR:
                (diagnoses[position],) = _take(numbers, 1)
        events.append((position, result))
    if not events or max(result for _, result in events) > MAX_RESULT:
        raise ValueError("the packet holds no possible result")
    if numbers:
        diagnoses[now] = numbers[0]
    return Contents(
        now,
        events[::-1],
        counters,
        flags & layout.INDEX_MASK,
        fields["model_id"],
        period_ms or None,
        10 * supply or None,
        bool(flags & layout.IS_HEARTBEAT),
        bool(flags & layout.WAS_HELD),
        diagnoses,
    )


def _read_format_1(header: dict[str, int], body: bytes) -> Contents:
    numbers = list(_varints(body, 0))
    counters = _take(numbers, 3) if header["flags"] & 0x10 else None
    position, events = header["position_high"] << 16 | header["position_low"], []
    for later, result in _pairs([0, *numbers]):
        position = (position + later) & layout.POSITION_MASK
        events.append((position, result))
    return Contents(position, events, counters)


def _take(numbers: list[int], count: int) -> tuple[int, ...]:
    taken, numbers[:count] = tuple(numbers[:count]), []
    return taken


def _pairs(numbers: list[int]) -> Iterator[tuple[int, int]]:
    if not numbers or max(numbers[1::2], default=0) > MAX_RESULT:
        raise ValueError("the packet holds no possible result")
    return zip(numbers[::2], numbers[1::2], strict=True)


def _varint(content: bytes, start: int) -> tuple[int, int]:
    """The number, and where the next begins."""
    value = 0
    for count, byte in enumerate(content[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a number is too long or cut short")


def _varints(content: bytes, at: int) -> Iterator[int]:
    while at < len(content):
        value, at = _varint(content, at)
        yield value
