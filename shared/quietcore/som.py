"""A self-organizing map that classifies. A node that does not learn needs no more than this."""

from array import array

from quietcore import som_search
from quietcore.buffers import filled
from quietcore.fixed import square_root
from quietcore.learner import Learner
from quietcore.som_search import DISTANCE
from quietcore.spec import MAX_STEPS, Spec, require
from quietcore.viper import const, micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_SIDE = const(64)
_MAX_WEIGHT = const(65520)
_MAX_VOTES = const(60_000)


class Som(Learner):
    """The state is each neuron's weights, `stride` words apart, then each neuron's class.

    Settings: width, height, topology, neighbourhood, first and last radius, whether it starts from
    samples, and the steps of fine-tuning.
    """

    forgets = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        width, height, self.topology, _, _, _, from_samples, tuning = spec.settings
        self.width = require("the map's width", width, 1, MAX_SIDE)
        self.height = require("the map's height", height, 1, MAX_SIDE)
        require("the tuning steps", tuning, 0, MAX_STEPS if spec.classes else 0)

        self.neurons = neurons = width * height
        self._wide = spec.features > som_search.NARROW_FEATURES
        self.find_winner: Callable[..., int] = som_search.search_narrow
        block = som_search.NARROW_BLOCK
        if self._wide:
            from quietcore.som_search_wide import WIDE_BLOCK, search_wide

            self.find_winner, block = search_wide, WIDE_BLOCK
        self.stride = (spec.features + block - 1) // block * block
        self.labels_at = neurons * self.stride
        self.words = self.labels_at + (neurons if spec.classes else 0)
        self.scratch_bytes = 4 * neurons

        voting = min(spec.rows, _MAX_VOTES) if spec.classes else 0
        self.phases = (neurons if from_samples else 0, spec.steps, voting, tuning)

    def allocate(self, sample: array) -> None:
        super().allocate(sample)
        neurons, self._classes = self.neurons, self.spec.classes
        self._search = filled("i", som_search.SEARCH_WORDS + (neurons if self._wide else 0))
        self._search[som_search.STRIDE] = self.stride
        self._search[som_search.NEURONS] = neurons

    def check(self) -> None:
        for at in range(self.words):
            top = _MAX_WEIGHT if at < self.labels_at else self.spec.classes - 1
            if self.state[at] > top:
                raise ValueError("the map holds an impossible weight or class")

    @micropython.native
    def search(self) -> int:
        return self.find_winner(0, 0, self.state, self.sample, self._search)

    @micropython.native
    def predict(self) -> int:
        winner = self.find_winner(0, 0, self.state, self.sample, self._search) // self.stride
        self.novelty = square_root(self._search[DISTANCE])
        return self.state[self.labels_at + winner] if self._classes else winner
