"""Writes what `modelfile.ModelReader` reads. It is apart because most nodes never write."""

import struct
from binascii import crc32

from quietcore.modelfile import MAGIC, VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO


class ModelWriter:
    """Add exactly `count` sections, then finish."""

    def __init__(self, file: "BinaryIO", count: int) -> None:
        self._file = file
        self._checksum = 0
        self.write(MAGIC + struct.pack("<HH", VERSION, count))

    def begin(self, tag: bytes, size: int) -> None:
        self.write(tag + struct.pack("<I", size))

    def write(self, piece: "Any") -> None:
        self._checksum = crc32(piece, self._checksum)
        self._file.write(piece)

    def finish(self) -> None:
        self._file.write(struct.pack("<I", self._checksum))
