"""Losing RAM between samples, in deep sleep or behind a power timer, and carrying on afterwards."""

import os
from array import array
from time import sleep_ms, ticks_diff, ticks_ms

from quietcore import files
from quietcore.formats import Layout, sealed
from quietcore.model import RUNNING
from quietcore.policy import NEW_EVENTS
from quietcore.viper import const
from quietfw import KEPT_STATE, UNSENT
from quietfw.power import chip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from quietcore.classifier import Classifier
    from quietcore.reporter import Reporter

# A timer cuts the power at once. If the node still runs after this long, something else powers it.
_CUT_MS = const(100)
# The running part of the model's verdict follows this, and then the reporter's own state.
_STATE = Layout(
    # The model file's checksum, so that the state is never used with another model.
    ("model", "I"),
    ("running_words", "H"),
    # The generator that picks the rows to replay, in a node that learns.
    ("random", "I"),
)


class Dormancy:
    def __init__(self, classifier: "Classifier", reporter: "Reporter", config: dict) -> None:
        self._classifier = classifier
        self._reporter = reporter
        self._learns = config["save_every"] > 0
        self._done = chip.output(config["done_pin"], 0) if config["sleep"] == "timer" else None
        self._start_up_ms = 0
        self._had_unsent = False

    def restore(self, state: bytes) -> None:
        """Raises ValueError if the state is damaged or out of date."""
        if state != sealed(state[:-4]):
            raise ValueError("the kept state is damaged")
        fields = _STATE.unpack(state[: _STATE.size])
        classifier, end = self._classifier, _STATE.size + 4 * fields["running_words"]
        if fields["model"] != classifier.checksum:
            raise ValueError("the kept state belongs to another model")
        self._reporter.restore(state[end:-4])
        classifier.model.verdict[RUNNING:] = array("i", state[_STATE.size : end])
        if self._learns and (reservoir := classifier.learning().reservoir):
            reservoir.random.state = fields["random"]
        self._had_unsent = self._reporter.tally[NEW_EVENTS] > 0
        self._start_up_ms = ticks_diff(ticks_ms(), 0)  # pyright: ignore[reportArgumentType]

    def before_sending(self) -> None:
        """A weak battery fails while the radio sends. The next wake must still keep the pause."""
        if self._done:
            self._keep_in_flash(self._state(False))

    def power_down(self, wait_ms: int, has_usb_host: bool) -> None:
        """Keep the state and lose the RAM. Returns if something keeps the node powered."""
        if self._done:
            self._keep_in_flash(self._state(True))
            self._done.value(1)
            sleep_ms(_CUT_MS)
            self._done.value(0)
        elif not has_usb_host:
            start = ticks_ms()
            state = self._state(True)
            self._keep_unsent()
            # The next wake will take as long as this one did to reach its sample.
            duration_ms = wait_ms - ticks_diff(ticks_ms(), start) - self._start_up_ms
            chip.deep_sleep(max(1, duration_ms), state)

    def _state(self, with_model: bool) -> bytes:
        """Nothing, if the flash fails: the next wake is then a boot."""
        classifier = self._classifier
        learning = classifier.learning() if self._learns else None
        running = classifier.model.verdict[RUNNING:]
        try:
            if learning and with_model:
                classifier.save()
            fields = _STATE.pack(
                model=classifier.checksum,
                running_words=len(running),
                random=learning.reservoir.random.state if learning and learning.reservoir else 0,
            )
            return sealed(fields + bytes(running) + self._reporter.save())
        except (OSError, ValueError):
            return b""

    def _keep_unsent(self) -> None:
        """A host reaches a node in deep sleep by a reset, which clears the RTC's memory."""
        try:
            if self._reporter.tally[NEW_EVENTS]:
                with open(UNSENT, "wb") as file:
                    file.write(self._reporter.save())
            elif self._had_unsent:
                files.remove(UNSENT)
        except OSError:
            pass  # They are still in the RTC's memory.

    def _keep_in_flash(self, state: bytes) -> None:
        # A small file alone in its folder is appended to a log, so few writes need an erase.
        # littlefs keeps the old content until the file is closed.
        folder = KEPT_STATE.split("/")[0]
        try:
            if not files.exists(folder):
                os.mkdir(folder)
            with open(KEPT_STATE, "wb") as file:
                file.write(state)
        except OSError:
            files.remove(KEPT_STATE)
