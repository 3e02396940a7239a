"""The node's firmware: its main loop, the serial link, sensors and radios."""

from quietcore.viper import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: The file in flash that holds the model and the node's settings.
MODEL = "quietnode.model"
#: What a node behind a power timer keeps from one sample to the next.
KEPT_STATE = "quietnode.kept/state"
#: The duty-cycle pause that the next start must wait, and any packets that a host held back.
OWED = "quietnode.owed"
#: The reporter's state of a node in deep sleep, while it has events that a reset would lose.
UNSENT = "quietnode.unsent"
#: A second copy of our modules, from which a waking node imports.
ARCHIVE = "quietnode.archive"
ARCHIVE_SLOTS = const(256)
#: After a boot or a host's last byte, the node only listens for this long. So a host gets through
#: even if the sensor's code hangs or sleep takes USB down.
GRACE_MS = const(3000)


def readings_of(sensor: "Any") -> "Any":
    """Where a sensor's `read` is to put its numbers."""
    return getattr(sensor, "readings", None) or [0] * len(sensor.columns)


def close_sensor(sensor: "Any") -> None:
    getattr(sensor, "close", bool)()


def open_driver(package: str, settings: dict, *more: object) -> "Any":
    """Import the module of `package` that the settings name, and call its `open_driver`."""
    module = __import__(package + "." + settings["driver"], None, None, ("open_driver",))
    return module.open_driver(settings, *more)
