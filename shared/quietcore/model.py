"""From integer readings to a result: the scaler, a learner, and the novelty threshold."""

from array import array

from quietcore.buffers import filled
from quietcore.formats import require
from quietcore.formats.spec import CAPPED_HIGH, CAPPED_LOW, CAPPED_READING, Spec
from quietcore.learners import TRAILER_WORDS, plan_learner
from quietcore.result import UNTRAINED
from quietcore.signals.scale import TOP_LEVEL, check_channels, scale
from quietcore.viper import const, micropython, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from quietcore.watch import Watch

#: No supported board has room for more.
MAX_MODEL_BYTES = const(480 * 1024)
MAX_NOVELTY = const(0xFFFF)
_CALIBRATION_ROWS = const(2000)
_SAMPLE_PADDING = const(7)

# The words of `verdict`. From RUNNING on they carry over from one sample to the next.
#: This is 0 until training has finished.
THRESHOLD = const(0)
NOVELTY = const(1)
#: The novelty is never taken to be less than this.
LEAST_NOVELTY = const(2)
_CAPPED = const(3)
_ALARM_AFTER = const(4)
RUNNING = const(5)
#: For how many samples the novelty has been too high.
STREAK = const(5)
WATCH_WORDS = const(6)

#: 3% of a feature's range. Training never sets a lower threshold.
LEAST_THRESHOLD = const(128)
USUAL_SENSITIVITY = const(256)


@micropython.viper
def judge(novelty: int, value: int, strangeness: int, verdict: ptr32) -> int:
    """The result for `value`, given what clamping cut off and the learner's own novelty score."""
    limit = verdict[THRESHOLD]
    if limit == 0:
        return UNTRAINED
    capped = CAPPED_READING if novelty > LEAST_THRESHOLD else 0
    capped |= CAPPED_HIGH if value == TOP_LEVEL else 0 if value else CAPPED_LOW
    novelty += strangeness
    if novelty < verdict[LEAST_NOVELTY]:
        novelty = verdict[LEAST_NOVELTY]
    if capped & verdict[_CAPPED] and novelty <= limit:
        # The true quantity may be anywhere beyond what the model can say.
        novelty = limit + 1
    verdict[NOVELTY] = novelty if novelty < MAX_NOVELTY else MAX_NOVELTY
    streak = verdict[STREAK] + 1
    if streak > verdict[_ALARM_AFTER]:
        streak -= 1
        # Hysteresis: a score that hovers around the threshold would cost a packet each time.
        limit -= limit >> 2
    if novelty <= limit:
        streak = 0
    verdict[STREAK] = streak
    return value << 2 | (1 if streak >= verdict[_ALARM_AFTER] else 0)


class Model:
    """Put a row in `readings`, then call `classify`, which does not allocate.

    `LearningModel` adds learning. It is a separate module, to save RAM where nothing learns.
    """

    learns = False

    def __init__(self, packed_spec: bytes, free_bytes: int = MAX_MODEL_BYTES) -> None:
        self.spec = spec = Spec(packed_spec)
        check_channels(spec.channels, spec.features)
        self.learner = learner = plan_learner(spec, self.learns)
        needed = 2 * (learner.words + TRAILER_WORDS) + learner.scratch_bytes
        if needed > free_bytes:
            raise MemoryError(f"it needs {needed} bytes of RAM and {free_bytes} are free")
        self._scale: Callable[..., int] = scale
        if spec.template:
            from quietcore.signals.cellular import Filter

            self._scale = Filter(spec.template, spec.features).scale
        self._channels = spec.channels
        self._features = spec.features
        #: One reading per feature, and a spare word for a training row's target.
        self.readings = filled("i", spec.features + 1)
        self.sample = filled("H", spec.features + _SAMPLE_PADDING)
        learner.allocate(self.sample)
        self._relevances = learner.relevances

        #: The learner's phases, then the one that sets the novelty threshold.
        self.phases = learner.phases + (min(spec.rows, _CALIBRATION_ROWS),)
        self.trained_at = sum(self.phases)
        self.step = 0
        self._diagnose: Callable[[], int] | None = None
        self.verdict = filled("i", WATCH_WORDS + (spec.features + 1 if spec.watch else 0))
        self.verdict[_CAPPED] = spec.capped
        self.set_alarm(USUAL_SENSITIVITY, 1)
        self.watch: Watch | None = None
        if spec.watch:
            from quietcore import watch

            self.watch = watch.Watch(self)
        self.read_from(self.readings)

    def read_from(self, readings: array) -> None:
        self.readings = readings
        #: Returns the readings' result, in the form that `quietcore.result` describes.
        self.classify: Callable[[], int] = (
            self.watch.classify
            if self.watch
            else self.learner.join(self._scale, readings, judge, self.verdict)
        )

    def set_alarm(self, sensitivity: int, alarm_after: int) -> None:
        """The threshold is the trained one divided by `sensitivity`, which is in 256ths."""
        self._sensitivity = require("the sensitivity", sensitivity, 1, 0xFFFF)
        self.verdict[_ALARM_AFTER] = require("the alarm's length", alarm_after, 1, 1_000_000)
        self._set_threshold()

    def _set_threshold(self) -> None:
        threshold = self.learner.state[-1] * USUAL_SENSITIVITY // self._sensitivity
        is_trained = self.step >= self.trained_at
        self.verdict[THRESHOLD] = max(1, min(threshold, MAX_NOVELTY - 1)) if is_trained else 0

    def diagnose(self) -> int:
        """How novel the last sample was and why, in the form that `quietcore.result` describes."""
        if not self._diagnose:
            # Most samples need none, so this is loaded only now.
            from quietcore.blame import Blame

            self._diagnose = Blame(self).diagnose
        return self._diagnose()

    def prepare(self) -> int:
        """Turn the readings into the learner's sample; return the levels that clamping cut off."""
        return self._scale(
            self._features, 0, self.readings, self._channels, self._relevances, self.sample
        )

    def resume(self) -> None:
        """Carry on from a state that has just been read into `learner.state`."""
        state = self.learner.state
        self.learner.resume()
        self.step = require("the step", state[-2], 0, 0x7FFF) << 15 | state[-3] & 0x7FFF
        self._set_threshold()
