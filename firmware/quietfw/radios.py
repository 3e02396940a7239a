"""Radios only send, so nothing on the air can command a node."""

from time import sleep_ms

from machine import SPI, UART, Pin

from quietcore.packet import LINE_SYNC


class Radio:
    def send(self, packet: bytes) -> None:
        """Return once the packet has left and the radio may sleep; raise if it did not leave."""
        raise NotImplementedError


class UartModem(Radio):
    """A transparent serial modem: what goes in here comes out of the base station's."""

    def __init__(self, settings: dict) -> None:
        self._baud = settings["baud"]
        # Nothing is read, but an ESP32's default receive pin belongs to its flash.
        pins = {"tx": Pin(settings["tx"]), "rx": Pin(settings["rx"])}
        self._uart = UART(settings["uart"], baudrate=self._baud, **pins)

    def send(self, packet: bytes) -> None:
        line = LINE_SYNC + bytes((len(packet),)) + packet
        if self._uart.write(line) != len(line):
            raise OSError("the UART took only part of a packet")
        # Light sleep stops the UART's clock, and on some ports flush() returns a byte early.
        self._uart.flush()
        sleep_ms(1 + 20_000 // self._baud)


class EspNow(Radio):
    _EVERYONE = b"\xff" * 6

    def __init__(self, settings: dict) -> None:
        import espnow  # pyright: ignore[reportMissingImports] - ESP32 only.
        import network

        self._channel = settings["channel"]
        self._station = network.WLAN(network.STA_IF)
        self._link = espnow.ESPNow()

    def send(self, packet: bytes) -> None:
        # Wi-Fi must be off before light sleep, and turning ESP-NOW off forgets its peers.
        try:
            self._station.active(True)
            self._station.config(channel=self._channel)
            self._link.active(True)
            self._link.add_peer(self._EVERYONE)
            self._link.send(self._EVERYONE, packet)
        finally:
            self._link.active(False)
            self._station.active(False)


class LoRa(Radio):
    """Through micropython-lib's `lora-sync` and its driver for the chip."""

    def __init__(self, settings: dict) -> None:
        import lora  # pyright: ignore[reportMissingImports] - the user installs it.

        sck, mosi, miso = (Pin(number) for number in settings["spi_pins"])
        spi = SPI(settings["spi"], baudrate=2_000_000, sck=sck, mosi=mosi, miso=miso)
        pins = {name: Pin(number) for name, number in settings["pins"].items()}
        chip = getattr(lora, settings["chip"])
        self._modem = chip(spi, lora_cfg=settings["config"], **pins, **settings["arguments"])

    def send(self, packet: bytes) -> None:
        try:
            self._modem.send(packet)
        finally:
            self._modem.sleep()


def open_radio(settings: dict) -> Radio:
    return {"uart": UartModem, "espnow": EspNow, "lora": LoRa}[settings["driver"]](settings)
