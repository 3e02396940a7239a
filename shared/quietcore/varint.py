"""Integers in as few bytes as they need: seven bits a byte, lowest first."""


def put(buffer: bytearray, at: int, value: int) -> int:
    """Write a number of 0 or more; return the position after it."""
    while value > 0x7F:
        buffer[at] = value & 0x7F | 0x80
        value >>= 7
        at += 1
    buffer[at] = value
    return at + 1
