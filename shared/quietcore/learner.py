"""What every learner offers, so that nothing else needs to ask which one it holds."""

from array import array

from quietcore.buffers import filled
from quietcore.spec import Spec
from quietcore.viper import const

#: The target of a sample that nobody labelled.
NO_TARGET = const(-1)
#: Words at the end of the state that the model keeps for itself.
TRAILER_WORDS = const(3)
#: Rates change this many times in a phase, so that a step need not work them out.
STAGES = const(200)
#: The step at which counting stops.
NEVER = const(0x3FFFFFFF)


class Learner:
    """Construction only checks the spec and works out sizes; `allocate` then takes the RAM."""

    #: The size of the learned state, in 16-bit words.
    words: int
    #: RAM besides the state.
    scratch_bytes = 0
    #: The lengths of the phases of training; each wants freshly shuffled rows.
    phases: tuple[int, ...]
    #: Whether learning from one class for long makes it forget the others.
    forgets = True
    #: How strange the last predicted sample was, in levels.
    novelty: int

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def allocate(self, sample: array) -> None:
        """Take the RAM and start untrained. Every later call reads its input from `sample`.

        Set every attribute here: adding one later can make the object grow on the heap.
        """
        self.sample = sample
        self.novelty = 0
        self.state = filled("H", self.words + TRAILER_WORDS)

    def check(self) -> None:
        """Raise ValueError if a state that came from outside would upset a kernel."""

    def search(self) -> int:
        """The inner loop of `predict` alone, for timing."""
        raise NotImplementedError

    def predict(self) -> int:
        """The sample's class, level or neuron. Sets `novelty`."""
        raise NotImplementedError

    def learn(self, step: int, target: int) -> None:
        """Learn the sample. Steps past the last phase adapt gently, for ever."""
        raise NotImplementedError


def stage_of(step: int, start: int, end: int) -> int:
    """Which of the STAGES equal parts of start..end holds `step`."""
    unit = _counting_unit(end - start)
    return (step - start) // unit * STAGES // ((end - start + unit - 1) // unit)


def stage_end(stage: int, start: int, end: int) -> int:
    """The first step after `stage`. Not a second result of `stage_of`, as a tuple allocates."""
    unit = _counting_unit(end - start)
    units = ((stage + 1) * ((end - start + unit - 1) // unit) + STAGES - 1) // STAGES
    return min(start + units * unit, end)


def _counting_unit(steps: int) -> int:
    # Long phases are counted in 32s, which keeps the products below 2^30.
    return 1 if steps < 1 << 22 else 32
