"""The user's own sensor: source code that defines `COLUMNS`, and `read` or `fill`."""

from quietcore.formats import require
from quietcore.formats.spec import MAX_FEATURES


class Plugin:
    def __init__(self, scope: dict) -> None:
        self.columns = scope["COLUMNS"]
        self.read = scope["read"]
        require("the number of columns", len(self.columns), 1, MAX_FEATURES)


def open_driver(settings: dict, source: bytes) -> object:
    scope: dict = {"__name__": "sensor"}
    if "front_end" in settings:
        scope["RATE_HZ"] = settings["rate_hz"]
    exec(source, scope)
    function = "fill" if "front_end" in settings else "read"
    if "COLUMNS" not in scope or function not in scope:
        raise ValueError(f"a sensor plug-in must define COLUMNS and {function}()")
    if function == "read":
        return Plugin(scope)
    if 100 * abs(scope["RATE_HZ"] - settings["rate_hz"]) > settings["rate_hz"]:
        raise ValueError(
            f"its RATE_HZ is {scope['RATE_HZ']}, but the model needs {settings['rate_hz']}"
        )
    from quietfw.sensors.windows import Windows

    return Windows(settings, scope["fill"], bool, scope["COLUMNS"])
