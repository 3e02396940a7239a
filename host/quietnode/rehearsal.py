"""Try a node's sensor and radio while a host can still hear what is wrong."""

from typing import Any

from quietnode.device import Device
from quietnode.encoding import Encoding
from quietnode.errors import InputError
from quietnode.link import RejectedError
from quietnode.profiles import BoardProfile
from quietnode.sensing import open_sensor
from quietnode.settings import NodeSettings
from quietnode.wiring import node_wiring

_LONGEST_READING_MS = 5000


def try_wiring(
    device: Device, settings: NodeSettings, encoding: Encoding, plugin: bytes, board: BoardProfile
) -> dict[str, Any]:
    """The wiring for these settings, once it has worked on the board."""
    columns, reading = open_sensor(device, settings.adc, plugin, board)
    if reading.duration_ms > _LONGEST_READING_MS:
        raise InputError(
            f"the sensor took {reading.duration_ms} ms to read, too near the watchdog's 8 s: "
            f"keep it under {_LONGEST_READING_MS}"
        )
    if settings.learn and reading.truth is not None:
        _check_truth(reading.truth, encoding)
    wiring = node_wiring(settings, encoding, columns, board)
    try:
        device.open_radio(wiring["radio"])
    except RejectedError as error:
        raise InputError(
            f"the modem cannot be opened ({error.reason}): check its driver and pins"
        ) from None
    return wiring


def _check_truth(truth: str, encoding: Encoding) -> None:
    if encoding.classes and truth not in encoding.classes:
        raise InputError(f"the sensor returned {truth!r}, not one of {', '.join(encoding.classes)}")
    if encoding.target_range and not truth.removeprefix("-").isdecimal():
        raise InputError(f"the sensor returned {truth!r}, not a whole number")
