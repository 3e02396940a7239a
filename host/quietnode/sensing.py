"""Open a board's sensor from the host, and record what it reads."""

import time
from collections.abc import Callable
from pathlib import Path

from quietcore import protocol
from quietnode.board import Board
from quietnode.compiler import compile_source
from quietnode.device import Device, SensorReading
from quietnode.errors import InputError
from quietnode.link import RejectedError
from quietnode.profiles import BoardProfile
from quietnode.waveform import AdcSettings
from quietnode.wiring import ADC, sensor_wiring

_MAX_PLUGIN_BYTES = 8000
_KEEP_ALIVE_S = 5


def read_plugin(sensor: str | None) -> bytes:
    """A plug-in's source; nothing for the ADC."""
    if sensor in (None, ADC):
        return b""
    path = Path(str(sensor))
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            source = file.read(_MAX_PLUGIN_BYTES + 1).encode()
    except OSError as error:
        raise InputError(f"--sensor is adc or a plug-in's file; {path}: {error.strerror}") from None
    if not 0 < len(source) <= _MAX_PLUGIN_BYTES:
        raise InputError(
            f"{path} must hold 1 to {_MAX_PLUGIN_BYTES} bytes: copy a larger driver to the board "
            "with mpremote, and import it"
        )
    compile_source(source, path.name, "armv6m")
    return source


def open_sensor(
    device: Device, adc: AdcSettings, plugin: bytes, board: BoardProfile
) -> tuple[list[str], SensorReading]:
    """Open it and try one reading, so that a mistake shows now; return its columns and that."""
    try:
        return device.open_sensor(sensor_wiring(adc, board), plugin), device.read_sensor()
    except RejectedError as error:
        if plugin and error.verdict != protocol.NO_ROOM:
            raise InputError(f"the sensor plug-in fails on the board: {error.reason}") from None
        raise


def record(
    board: Board,
    count: int,
    keep: Callable[[dict[str, int]], None],
    *,
    sensor: str = ADC,
    adc: AdcSettings | None = None,
    period_s: float = 0,
) -> None:
    """Pass `count` readings to `keep` as they come, each by column name."""
    plugin = read_plugin(sensor)
    taken = 0

    def take(device: Device) -> None:
        nonlocal taken
        columns, _ = open_sensor(device, adc or AdcSettings(), plugin, board.profile(device.facts))
        due = time.monotonic()
        for _row in board.progress(range(taken, count), count - taken, "Recording"):
            while (wait_s := due - time.monotonic()) > 0:
                time.sleep(min(wait_s, _KEEP_ALIVE_S))
                device.keep_alive()
            due += period_s
            keep(dict(zip(columns, device.read_sensor().values, strict=True)))
            taken += 1

    board.work(take)
