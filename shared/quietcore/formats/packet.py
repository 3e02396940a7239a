"""Uplink packets: results and counters, and never a reading. docs/formats.md gives the layout."""

from quietcore.formats import Layout
from quietcore.result import MAX_RESULT, STATUS_BITS, STATUS_MASK, UNFAMILIAR
from quietcore.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

VERSION = const(3)
VERSION_SHIFT = const(5)
BOOT_MASK = const(0x0F)
COUNTER_MASK = const(0x3FFF)
#: In the third counter: a fourth follows. Most nodes never drop a sample, and save the byte.
HAS_DROPPED = const(0x4000)
POSITION_MASK = const(0xFFFFFF)

#: The part that is not encrypted. The sequence number follows it, as a varint.
ADDRESS = Layout(("version_and_boots", "B"), ("node", "H"))
#: The start of the encrypted part.
CONTENT = Layout(("flags", "B"), ("model_id", "H"), ("position_low", "H"), ("position_high", "B"))

#: These bits of the flags count the packets since the boot, and stop at their highest value.
INDEX_MASK = const(0x0F)
HAS_COUNTERS = const(0x10)
HAS_VITALS = const(0x20)
IS_HEARTBEAT = const(0x40)
#: It was built when a host stopped the node, and is sent some unknown time later.
WAS_HELD = const(0x80)

#: An event is its position, result and diagnosis.
EVENT_WORDS = const(3)
#: Added to a result that has a value, so that a bare status can be told from it.
HAS_VALUE = const(1 << STATUS_BITS)

#: The most bytes that a packet with one familiar event takes, without and with its counters and
#: vitals.
LONGEST_BARE = const(24)
LONGEST_SINGLE = const(36)
LONGEST_EVENT = const(6)
MAX_PACKET_BYTES = const(222)

#: Starts each packet on a serial line; its length follows.
LINE_SYNC = b"\xa5\xc3"
FRAMING_BYTES = const(3)


def pack_header(node: int, boots: int, sequence: int) -> bytes:
    first = VERSION << VERSION_SHIFT | boots & BOOT_MASK
    header = bytearray(ADDRESS.pack(version_and_boots=first, node=node))
    append_varint(header, sequence)
    return bytes(header)


def pack_content(
    flags: int,
    model_id: int,
    position: int,
    counters: "Sequence[int]",
    vitals: "Sequence[int]",
    events: "Sequence[int]",
    status_only: int,
    diagnosis: int,
) -> bytes:
    """`counters` and `vitals` may be empty. `diagnosis` is the present sample's, or 0."""
    content = bytearray(
        CONTENT.pack(
            flags=flags | (HAS_COUNTERS if counters else 0) | (HAS_VITALS if vitals else 0),
            model_id=model_id,
            position_low=position & 0xFFFF,
            position_high=position >> 16,
        )
    )
    for number in counters:
        append_varint(content, number)
    for number in vitals:
        append_varint(content, number)
    for word in range(len(events) - EVENT_WORDS, -1, -EVENT_WORDS):
        append_varint(content, (position - events[word]) & POSITION_MASK)
        position, result = events[word], events[word + 1] & MAX_RESULT
        has_value = not status_only and result & STATUS_MASK <= UNFAMILIAR
        append_varint(content, result + HAS_VALUE if has_value else result)
        if result & STATUS_MASK == UNFAMILIAR:
            append_varint(content, events[word + 2])
    if diagnosis:
        append_varint(content, diagnosis)
    return bytes(content)


def append_varint(buffer: bytearray, value: int) -> None:
    """Add a number of 0 or more: seven bits a byte, lowest first."""
    while value > 0x7F:
        buffer.append(value & 0x7F | 0x80)
        value >>= 7
    buffer.append(value)


def for_serial_line(packet: bytes) -> bytes:
    """The packet as a UART modem, a receiver or a capture file carries it."""
    return LINE_SYNC + bytes((len(packet),)) + packet
