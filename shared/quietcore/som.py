"""A self-organizing map: seed it, order it, label it by vote, then fine-tune it by LVQ1."""

from array import array

from quietcore import som_search
from quietcore.buffers import filled
from quietcore.fixed import square_root
from quietcore.learner import NEVER, NO_TARGET, STAGES, Learner, stage_end, stage_of
from quietcore.rng import Random
from quietcore.scale import HALF_LEVEL
from quietcore.som_schedule import GAUSSIAN, ONE_RING, radius_at, rate_at, ring_rates
from quietcore.som_search import DISTANCE
from quietcore.som_update import HEX, MAX_WEIGHT, RINGS, nudge, pull_neighbours, vote
from quietcore.spec import MAX_STEPS, Spec, require
from quietcore.viper import const, micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_SIDE = const(64)
_MAX_VOTES = const(60_000)
# Q14: 0.2, falling to 0, and 1/256.
_TUNING_RATE = const(3277)
_FIELD_RATE = const(64)


class Som(Learner):
    """The state is each neuron's weights, `stride` words apart, then each neuron's class."""

    forgets = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        width, height, topology, shape, first, last, from_samples, tuning = spec.settings
        self.width = require("the map's width", width, 1, MAX_SIDE)
        self.height = require("the map's height", height, 1, MAX_SIDE)
        self.topology = require("the topology", topology, 0, HEX)
        self._shape = require("the neighbourhood", shape, 0, GAUSSIAN)
        self._first_radius = require("the first radius", first, 0, MAX_SIDE * ONE_RING)
        self._last_radius = require("the last radius", last, 0, MAX_SIDE * ONE_RING)
        require("the tuning steps", tuning, 0, MAX_STEPS if spec.classes else 0)

        self.neurons = neurons = width * height
        self._wide = spec.features > som_search.NARROW_FEATURES
        block = som_search.WIDE_BLOCK if self._wide else som_search.NARROW_BLOCK
        self.stride = (spec.features + block - 1) // block * block
        self.labels_at = neurons * self.stride
        self.words = self.labels_at + (neurons if spec.classes else 0)
        self.scratch_bytes = neurons * (2 * spec.classes + 8)

        voting = min(spec.rows, _MAX_VOTES) if spec.classes else 0
        self.phases = (neurons if from_samples else 0, spec.steps, voting, tuning)
        self._seeded = self.phases[0]
        self._ordered = self._seeded + spec.steps
        self._labelled = self._ordered + voting
        self._tuned = self._labelled + tuning

    def allocate(self, sample: array) -> None:
        super().allocate(sample)
        spec, neurons = self.spec, self.neurons
        self.find_winner: Callable[..., int] = (
            som_search.search_wide if self._wide else som_search.search_narrow
        )
        self._search = filled("i", som_search.SEARCH_WORDS + (neurons if self._wide else 0))
        self._search[som_search.STRIDE] = self.stride
        self._search[som_search.NEURONS] = neurons
        self._grid = array(
            "i", (self.width, self.height, self.topology, spec.features, self.stride, 0)
        )
        self._rates = filled("H", self.width + self.height)
        self._votes = filled("H", neurons * spec.classes)
        self._nearest = filled("i", neurons if spec.classes else 0)
        self._stage_ends = self._tuning_rate = 0
        self._features, self._classes = spec.features, spec.classes
        if not self._seeded:
            random = Random(spec.seed)
            for row in range(0, self.labels_at, self.stride):
                for at in range(row, row + spec.features):
                    self.state[at] = random.draw() >> 3 << 4

    def check(self) -> None:
        for at in range(self.words):
            top = MAX_WEIGHT if at < self.labels_at else self.spec.classes - 1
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

    @micropython.native
    def learn(self, step: int, target: int) -> None:
        if step >= self._stage_ends:
            self._enter_stage(step)
        if step < self._seeded:
            self._seed(step)
            return
        state, sample = self.state, self.sample
        row = self.find_winner(0, 0, state, sample, self._search)
        winner = row // self.stride
        if step < self._ordered:
            x, y = winner % self.width, winner // self.width
            pull_neighbours(0, 0, state, sample, self._grid, self._rates, x, y)
        elif step < self._labelled:
            vote(
                state, sample, self._grid, self._votes, self._nearest, winner, target, self._classes
            )
        else:
            right = target == NO_TARGET or state[self.labels_at + winner] == target
            rate = self._tuning_rate if right else -self._tuning_rate
            nudge(row, rate, state, sample, self._features)

    def _seed(self, neuron: int) -> None:
        for feature in range(self.spec.features):
            self.state[neuron * self.stride + feature] = self.sample[feature] - HALF_LEVEL

    def _enter_stage(self, step: int) -> None:
        if step < self._seeded:
            self._stage_ends = self._seeded
        elif step < self._ordered:
            stage = stage_of(step, self._seeded, self._ordered)
            self._stage_ends = stage_end(stage, self._seeded, self._ordered)
            radius = radius_at(stage, self._first_radius, self._last_radius)
            self._grid[RINGS] = ring_rates(self._shape, rate_at(stage), radius, self._rates)
        elif step < self._labelled:
            self._stage_ends = self._labelled
        elif step < self._tuned:
            stage = stage_of(step, self._labelled, self._tuned)
            self._stage_ends = stage_end(stage, self._labelled, self._tuned)
            self._tuning_rate = _TUNING_RATE * (STAGES - stage) // STAGES
        else:
            self._stage_ends, self._tuning_rate = NEVER, _FIELD_RATE
