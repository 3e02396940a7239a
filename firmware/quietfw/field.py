"""The node on its own: sense, classify, report, and perhaps learn, once each period."""

from time import ticks_add, ticks_diff, ticks_ms

from quietcore import files
from quietcore.result import LEARNING
from quietcore.viper import const
from quietfw import UNSENT, close_sensor, open_driver, readings_of
from quietfw.power import Power, chip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from quietcore.classifier import Classifier
    from quietfw.dormancy import Dormancy
    from quietfw.uplink import Uplink

# The gaps between saves start short and double, so a node that often reboots keeps something too.
_FIRST_SAVE_SHIFT = const(5)


class Field:
    """A sensor that fails is counted, and opened afresh at its next use."""

    def __init__(
        self,
        classifier: "Classifier",
        uplink: "Uplink",
        power: Power,
        config: dict,
        plugin: bytes,
        dormancy: "Dormancy | None",
        first_wait_ms: int,
    ) -> None:
        self._classifier = classifier
        self._uplink = uplink
        self._reporter = uplink.reporter
        self._plugin = plugin
        self._sensor_settings = config["sensor"]
        self._is_continuous = config["sensor"].get("is_continuous")
        self._period_ms: int = config["period_ms"]
        self._save_every: int = config["save_every"]
        self._until_save = self._save_gap = (self._save_every >> _FIRST_SAVE_SHIFT) + 1
        self._readings: list = []
        self._sensor: Any = None
        self._dormancy = dormancy
        self._has_sampled = False
        self.power = power
        # Only now, because a start that fails must leave the node reachable.
        power.start_watchdog()
        self._due_at = ticks_add(ticks_ms(), first_wait_ms)

    def attend(self) -> int:
        """Take a sample if one is due; return the milliseconds until the next."""
        self.power.feed_watchdog()
        wait_ms = ticks_diff(self._due_at, ticks_ms())
        if wait_ms > 0:
            return wait_ms
        self._sample()
        self._has_sampled = True
        now = ticks_ms()
        wait_ms = ticks_diff(self._due_at, now) + self._period_ms
        if wait_ms < 0:
            # Catching up in a burst would break the duty cycle, which is counted in samples.
            wait_ms = 0
        self._due_at = ticks_add(now, wait_ms)
        return wait_ms

    def power_down(self, wait_ms: int) -> bool:
        """Once after each sample, if the node is set up to. Returns True if it tried in vain."""
        if not (self._dormancy and self._has_sampled):
            return False
        self._has_sampled = False
        self.power.feed_watchdog()
        self._dormancy.power_down(wait_ms, self.power.has_usb_host())
        return True

    def close(self) -> None:
        # MicroPython cannot stop a watchdog, which would otherwise reset the owner's REPL.
        chip.park_watchdog()
        close_sensor(self._sensor)
        try:
            if self._save_every:
                self._classifier.save()
        finally:
            self._uplink.hold()
            files.remove(UNSENT)

    def _sample(self) -> None:
        power, result = self.power, None
        if power.markers:
            power.mark(1, 0)
        try:
            label = (self._sensor or self._open_sensor()).read(self._readings)
            if self._is_continuous and self._sensor.dropped:
                self._reporter.count_errors(0, 0, self._sensor.dropped)
            result = self._classifier.classify(self._readings)
            if self._save_every and result.code != LEARNING:
                self._learn(label)
        except Exception:  # noqa: BLE001 - a plug-in can raise anything.
            close_sensor(self._sensor)
            self._sensor = None
            if result:
                # Learning failed, but the result is good. The reporter counts other faults itself.
                self._reporter.count_errors(1, 0)
        if self._reporter.observe(result):
            self._uplink.send(power, self._dormancy)
        if power.markers:
            power.mark(0, 0)

    def _open_sensor(self) -> "Any":
        self._sensor = open_driver("quietfw.sensors", self._sensor_settings, self._plugin)
        self._readings = readings_of(self._sensor)
        return self._sensor

    def _learn(self, label: "str | float | None") -> None:
        self._classifier.learning().learn(label)
        self._until_save -= 1
        if not self._until_save:
            self._until_save = self._save_gap = min(2 * self._save_gap, self._save_every)
            self._classifier.save()
