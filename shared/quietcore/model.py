"""From integer readings to a result: the scaler, a learner, and the novelty threshold."""

from quietcore.buffers import filled
from quietcore.formats import require
from quietcore.formats.spec import CAPPED_HIGH, CAPPED_LOW, CAPPED_READING, Spec
from quietcore.learners import TRAILER_WORDS, plan_learner
from quietcore.result import UNTRAINED
from quietcore.signals.scale import TOP_LEVEL, has_bad_channel, scale
from quietcore.viper import const, micropython, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

#: No supported board has room for more.
MAX_MODEL_BYTES = const(480 * 1024)
MAX_NOVELTY = const(0xFFFF)
_CALIBRATION_ROWS = const(2000)
_SAMPLE_PADDING = const(7)

# The words of `verdict`.
THRESHOLD = const(0)
NOVELTY = const(1)
IS_UNFAMILIAR = const(2)
_CAPPED = const(3)

#: 3% of a feature's range. Less than this is never unfamiliar.
LEAST_THRESHOLD = const(128)


@micropython.viper
def judge(novelty: int, value: int, strangeness: int, verdict: ptr32) -> int:
    """The result for `value`, given what clamping cut off and the learner's own novelty score."""
    capped = CAPPED_READING if novelty > LEAST_THRESHOLD else 0
    capped |= CAPPED_HIGH if value == TOP_LEVEL else 0 if value else CAPPED_LOW
    novelty += strangeness
    limit = verdict[THRESHOLD]
    if capped & verdict[_CAPPED] and novelty <= limit:
        # The true quantity may be anywhere beyond what the model can say.
        novelty = limit + 1
    verdict[NOVELTY] = novelty if novelty < MAX_NOVELTY else MAX_NOVELTY
    if verdict[IS_UNFAMILIAR]:
        # Hysteresis: a score that hovers around the threshold would cost a packet each time.
        limit -= limit >> 2
    verdict[IS_UNFAMILIAR] = 1 if novelty > limit else 0
    return value << 2 | verdict[IS_UNFAMILIAR]


class Model:
    """Put a row in `readings`, then call `classify`, which does not allocate.

    `LearningModel` adds learning. It is a separate module, to save RAM where nothing learns.
    """

    learns = False

    def __init__(self, packed_spec: bytes, free_bytes: int = MAX_MODEL_BYTES) -> None:
        self.spec = spec = Spec(packed_spec)
        if has_bad_channel(spec.channels, spec.features, len(spec.channels)):
            raise ValueError("a feature's scaling is impossible")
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
        self._trained_at = sum(self.phases)
        self.step = 0
        #: The threshold, and the last row's novelty score and whether it was unfamiliar.
        self.verdict = filled("i", _CAPPED + 1)
        self.verdict[_CAPPED] = spec.capped

    @micropython.native
    def classify(self) -> int:
        """The readings' result, in the form that `quietcore.result` describes."""
        if self.step < self._trained_at:
            return UNTRAINED
        excess = self._scale(
            self._features, 0, self.readings, self._channels, self._relevances, self.sample
        )
        learner = self.learner
        return judge(excess, learner.predict(), learner.novelty, self.verdict)

    def resume(self) -> None:
        """Carry on from a state that has just been read into `learner.state`."""
        state = self.learner.state
        self.learner.resume()
        self.step = require("the step", state[-2], 0, 0x7FFF) << 15 | state[-3] & 0x7FFF
        self.verdict[THRESHOLD] = state[-1]
