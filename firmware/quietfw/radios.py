"""Radios only send, so nothing on the air can command a node."""


class Radio:
    def send(self, packet: bytes) -> None:
        """Return once the packet has left and the radio may sleep; raise if it did not leave."""
        raise NotImplementedError


def open_radio(settings: dict) -> Radio:
    if settings["driver"] == "espnow":
        from quietfw.radio_espnow import EspNow

        return EspNow(settings)
    if settings["driver"] == "lora":
        from quietfw.radio_lora import LoRa

        return LoRa(settings)
    from quietfw.radio_uart import UartModem

    return UartModem(settings)
