"""A transparent serial modem: what goes in here comes out of the base station's."""

from time import sleep_ms

from machine import UART, Pin

from quietcore.packet import LINE_SYNC
from quietfw.radios import Radio


class UartModem(Radio):
    def __init__(self, settings: dict) -> None:
        self._baud = settings["baud"]
        # Nothing is read, but an ESP32's default receive pin belongs to its flash.
        tx, rx = Pin(settings["tx"]), Pin(settings["rx"])
        self._uart = UART(settings["uart"], baudrate=self._baud, tx=tx, rx=rx)

    def send(self, packet: bytes) -> None:
        line = LINE_SYNC + bytes((len(packet),)) + packet
        if self._uart.write(line) != len(line):
            raise OSError("the UART took only part of a packet")
        # Light sleep stops the UART's clock, and on some ports flush() returns a byte early.
        self._uart.flush()
        sleep_ms(1 + 20_000 // self._baud)
