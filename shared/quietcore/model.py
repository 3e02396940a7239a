"""From readings to a result: the scaler, a learner, and the threshold of what is familiar."""

from array import array

from quietcore import spec as kinds
from quietcore.buffers import filled
from quietcore.learner import NEVER, NO_TARGET, TRAILER_WORDS, Learner
from quietcore.result import UNTRAINED
from quietcore.scale import TOP_LEVEL, check_channels, scale
from quietcore.spec import Spec, require
from quietcore.viper import const, micropython, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_NOVELTY = const(0xFFFF)
_CALIBRATION_ROWS = const(2000)
# The threshold ignores the strangest row in this many, then doubles what is left.
_ROWS_PER_OUTLIER = const(500)
_LEAST_THRESHOLD = const(128)
_SAMPLE_PADDING = const(7)

# The words of `verdict`.
_THRESHOLD = const(0)
_NOVELTY = const(1)
_UNFAMILIAR = const(2)


@micropython.viper
def judge(novelty: int, value: int, strangeness: int, verdict: ptr32) -> int:
    """The result for `value`, given what clamping cut off and how strange the learner found it."""
    novelty += strangeness
    verdict[_NOVELTY] = novelty if novelty < MAX_NOVELTY else MAX_NOVELTY
    limit = verdict[_THRESHOLD]
    if verdict[_UNFAMILIAR]:
        # Once unfamiliar, a stream stays so down to 3/4 of the threshold: chatter costs packets.
        limit -= limit >> 2
    verdict[_UNFAMILIAR] = 1 if novelty > limit else 0
    return value << 2 | verdict[_UNFAMILIAR]


def plan_learner(spec: Spec, learns: bool) -> Learner:
    """The spec's learner, checked but not yet allocated. Only its own module is imported."""
    if spec.kind == kinds.SOM and learns:
        from quietcore.som_learning import LearningSom

        return LearningSom(spec)
    if spec.kind == kinds.SOM:
        from quietcore.som import Som

        return Som(spec)
    if spec.kind == kinds.ALM:
        from quietcore.alm import Alm

        return Alm(spec)
    if spec.kind == kinds.PAPER_ALM:
        from quietcore.alm_paper import PaperAlm

        return PaperAlm(spec)
    from quietcore.linear import Linear

    return Linear(spec)


def ram_bytes(learner: Learner) -> int:
    return 2 * (learner.words + TRAILER_WORDS) + learner.scratch_bytes


class Model:
    """Put a row in `readings`, then call `learn` or `classify`. Neither allocates."""

    def __init__(self, packed_spec: bytes, free_bytes: int, learns: bool = True) -> None:
        self.spec = spec = Spec(packed_spec)
        check_channels(spec.channels)
        self.learner = learner = plan_learner(spec, learns)
        if ram_bytes(learner) > free_bytes:
            raise MemoryError(
                f"it needs {ram_bytes(learner)} bytes of RAM and {free_bytes} are free"
            )
        self._scale: Callable[..., int] = scale
        if spec.template:
            from quietcore.cellular import Filter

            self._scale = Filter(spec.template, spec.features).scale
        self._channels = spec.channels
        self._features = spec.features
        self.readings = filled("i", spec.features + 1)
        self.sample = filled("H", spec.features + _SAMPLE_PADDING)
        learner.allocate(self.sample)

        calibration = min(spec.rows, _CALIBRATION_ROWS)
        self.phases = learner.phases + (calibration,)
        self._taught_at = sum(learner.phases)
        self._trained_at = self._taught_at + calibration
        self._strangest = filled("H", 1 + calibration // _ROWS_PER_OUTLIER)
        self.step = 0
        self.supervised = spec.classes > 0 or spec.kind != kinds.SOM
        self._targets = spec.classes or TOP_LEVEL + 1
        self._verdict = filled("i", _UNFAMILIAR + 1)

    @property
    def threshold(self) -> int:
        return self._verdict[_THRESHOLD]

    @property
    def novelty(self) -> int:
        """The last classified row's score."""
        return self._verdict[_NOVELTY]

    @property
    def unfamiliar(self) -> bool:
        return self._verdict[_UNFAMILIAR] == 1

    def start_stream(self) -> None:
        """The next row does not follow from the last."""
        self._verdict[_UNFAMILIAR] = 0

    @micropython.native
    def prepare(self) -> int:
        """Turn the readings into the learner's sample; return the levels that clamping cut off."""
        return self._scale(self._features, 0, self.readings, self._channels, self.sample)

    @micropython.native
    def classify(self) -> int:
        """The readings' result."""
        if self.step < self._trained_at:
            return UNTRAINED
        # Not through `prepare`, as a method call costs as much as scaling a dozen features.
        excess = self._scale(self._features, 0, self.readings, self._channels, self.sample)
        learner = self.learner
        return judge(excess, learner.predict(), learner.novelty, self._verdict)

    @micropython.native
    def learn(self, target: int) -> None:
        """Take the next step of the schedule, or adapt once the schedule has ended."""
        step = self.step
        if not self.supervised:
            target = NO_TARGET
        elif not (0 <= target < self._targets or self._may_lack(target)):
            raise ValueError("the target is no class or level of this model")
        excess = self.prepare()
        if not self._taught_at <= step < self._trained_at:
            self.learner.learn(step, target)
        elif not excess:
            self._calibrate()
        if step < NEVER:
            self.step = step + 1

    def _may_lack(self, target: int) -> bool:
        # Only a trained map can learn from a sample without a label.
        return target == NO_TARGET and self.step >= self._trained_at and not self.learner.forgets

    def _calibrate(self) -> None:
        self.learner.predict()
        novelty, strangest = min(self.learner.novelty, MAX_NOVELTY), self._strangest
        for rank in range(len(strangest)):
            if novelty > strangest[rank]:
                strangest[rank], novelty = novelty, strangest[rank]
        self._verdict[_THRESHOLD] = min(max(2 * strangest[-1], _LEAST_THRESHOLD), MAX_NOVELTY - 1)

    def export(self) -> array:
        """The whole learned state. To restore one, write over this and call `resume`."""
        state = self.learner.state
        state[-3], state[-2], state[-1] = self.step & 0x7FFF, self.step >> 15, self.threshold
        return state

    def resume(self) -> None:
        state = self.learner.state
        self.learner.check()
        self.step = require("the step", state[-2], 0, 0x7FFF) << 15 | state[-3] & 0x7FFF
        self._verdict[_THRESHOLD] = state[-1]
