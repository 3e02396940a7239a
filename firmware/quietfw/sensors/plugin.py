"""The user's own sensor: source code that defines `COLUMNS`, and `read` or `fill`."""

from quietcore.formats import require
from quietcore.formats.spec import MAX_FEATURES
from quietcore.viper import const

# In the unit of the interval between samples.
_SECOND = const(256_000_000)


class Plugin:
    def __init__(self, scope: dict) -> None:
        self.columns = scope["COLUMNS"]
        self.read = scope["read"]
        require("the number of columns", len(self.columns), 1, MAX_FEATURES)


def open_driver(settings: dict, source: bytes) -> object:
    scope: dict = {"__name__": "sensor"}
    exec(source, scope)
    function = "fill" if "front_end" in settings else "read"
    if "COLUMNS" not in scope or function not in scope:
        raise ValueError(f"a sensor plug-in must define COLUMNS and {function}()")
    if function == "read":
        return Plugin(scope)
    rate_hz = scope.get("RATE_HZ")
    if rate_hz and abs(rate_hz * settings["interval"] - _SECOND) > _SECOND // 100:
        raise ValueError(f"its RATE_HZ is {rate_hz}, which is not the model's rate")
    from quietfw.sensors.windows import Windows

    return Windows(settings, scope["fill"], bool, scope["COLUMNS"])
