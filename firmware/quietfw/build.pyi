# The host generates this module when it flashes, with answers that CPython worked out.

BUILD: str
#: Group, set-up and checksum of each known-answer test.
ANSWERS: tuple[tuple[int, bytes, int], ...]
