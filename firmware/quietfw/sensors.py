"""Where readings come from: a window of ADC samples, or the user's plug-in."""

from quietcore.buffers import filled
from quietcore.spec import MAX_FEATURES, require


class Sensor:
    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.raw = filled("i", require("the number of columns", len(columns), 1, MAX_FEATURES))

    def read(self) -> object:
        """Fill `raw`. Return the sample's true class or quantity, if the sensor can know it."""
        raise NotImplementedError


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
    if plugin:
        return PluginSensor(plugin)
    from quietfw.sensor_adc import AdcSensor

    return AdcSensor(settings)
