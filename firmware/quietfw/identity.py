"""The node's number and key, and packet sequence numbers that never repeat across reboots."""

import struct
from binascii import crc32

from quietcore.packet import KEY_BYTES, MAX_SEQUENCE, SEQUENCE_BLOCK
from quietcore.spec import require
from quietcore.viper import const
from quietfw import store

_PATH = "quietnode.identity"
_FIELDS = "<BH32sIB"
_VERSION = const(1)


class Identity:
    def __init__(self, node: int, key: bytes, reserved: int, boots: int) -> None:
        self.node = node
        self.key = key
        self.boots = boots
        self.upcoming = self._reserved = reserved

    @staticmethod
    def create(number_and_key: bytes) -> None:
        require("the identity's size", len(number_and_key), 2 + KEY_BYTES, 2 + KEY_BYTES)
        node, key = struct.unpack("<H32s", number_and_key)
        Identity(node, key, 0, 0)._save(0)

    @staticmethod
    def stored() -> "Identity | None":
        """The identity for a new boot; None if there is none, or it is damaged."""
        if not store.exists(_PATH):
            return None
        with open(_PATH, "rb") as file:
            content = file.read(64)
        fields = content[:-4]
        if len(fields) != struct.calcsize(_FIELDS) or content != _sealed(fields):
            return None
        _, node, key, reserved, boots = struct.unpack(_FIELDS, fields)
        return Identity(node, key, reserved, (boots + 1) & 0xFF)

    def next_sequence(self) -> int:
        if self.upcoming == self._reserved:
            if self.upcoming > MAX_SEQUENCE - SEQUENCE_BLOCK:
                raise RuntimeError("the key's sequence numbers are used up")
            self._save(self.upcoming + SEQUENCE_BLOCK)
        self.upcoming += 1
        return self.upcoming - 1

    def _save(self, reserved: int) -> None:
        fields = struct.pack(_FIELDS, _VERSION, self.node, self.key, reserved, self.boots)
        store.replace(_PATH, _sealed(fields))
        self._reserved = reserved


def _sealed(fields: bytes) -> bytes:
    return fields + struct.pack("<I", crc32(fields))
