"""Where readings come from: a window of ADC samples, or the user's plug-in."""

from time import sleep_us, ticks_add, ticks_diff, ticks_us

from machine import ADC, Pin

from quietcore.buffers import filled
from quietcore.selftest import WINDOW
from quietcore.spec import MAX_FEATURES, require
from quietfw import health


class Sensor:
    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.raw = filled("i", require("the number of columns", len(columns), 1, MAX_FEATURES))

    def read(self) -> object:
        """Fill `raw`. Return the sample's true class or quantity, if the sensor can know it."""
        raise NotImplementedError


class AdcSensor(Sensor):
    def __init__(self, settings: dict) -> None:
        from quietcore.window import Window

        health.test_kernels(WINDOW)
        super().__init__(settings["columns"])
        self._window = Window(settings["window"])
        self._adc = ADC(Pin(settings["pin"]))
        if settings["attenuate"]:
            # An ESP32's ADC otherwise reads only up to about 1 V.
            self._adc.atten(ADC.ATTN_11DB)  # pyright: ignore[reportAttributeAccessIssue]

    def read(self) -> None:
        samples, rate_hz, adc = self._window.samples, self._window.rate_hz, self._adc
        start = ticks_us()
        for at in range(len(samples)):
            due = ticks_add(start, at * 1_000_000 // rate_hz)
            sleep_us(max(0, ticks_diff(due, ticks_us())))
            samples[at] = adc.read_u16() >> 4
        self._window.measure(self.raw)


class PluginSensor(Sensor):
    """Source that defines `COLUMNS` and `read(readings)`."""

    def __init__(self, source: bytes) -> None:
        scope: dict = {"__name__": "sensor"}
        exec(source, scope)
        if "COLUMNS" not in scope or "read" not in scope:
            raise ValueError("a sensor plug-in must define COLUMNS and read(readings)")
        super().__init__([str(name) for name in scope["COLUMNS"]])
        self._read = scope["read"]

    def read(self) -> object:
        return self._read(self.raw)


def open_sensor(settings: dict, plugin: bytes) -> Sensor:
    return PluginSensor(plugin) if plugin else AdcSensor(settings)
