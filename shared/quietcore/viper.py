"""Viper's built-in names, so that CPython runs a kernel's text unchanged.

MicroPython's compiler resolves these names itself and never calls the stand-ins.

A kernel is a leaf: it uses no globals, objects, calls or division, and keeps every value within 32
bits. It returns an int, 0 if it has nothing to say, as viper does not accept `-> None`.
"""

from array import array


class micropython:  # noqa: N801
    @staticmethod
    def viper(kernel: object) -> object:
        return kernel

    native = viper


def const(value: object) -> object:
    return value


class uint:  # noqa: N801
    """The address of a 16-bit buffer; `ptr16(address + size)` points `size` bytes into it."""

    def __init__(self, buffer: array) -> None:
        self.words = memoryview(buffer)

    def __add__(self, size: int) -> memoryview:
        return self.words[size >> 1 :]


ptr8 = ptr16 = ptr32 = const
