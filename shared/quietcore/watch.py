"""The novelty of a machine's samples, which come in time order and have no labels.

It is the highest of three scores. The distance to the map's nearest neuron shows a fault of one
sample. Each feature's running mean shows a small shift that lasts. A feature that was drifting in
training is left out of the distance, and is watched for a jump from its running mean instead.
"""

from quietcore.blame import Blame
from quietcore.buffers import filled
from quietcore.formats import require
from quietcore.formats.spec import CHANNEL_WORDS, MAX_READING
from quietcore.model import WATCH_WORDS, Model, judge
from quietcore.result import UNTRAINED
from quietcore.signals.scale import SOURCE_MASK
from quietcore.viper import const, micropython, ptr32

#: A spec's `watch` is the smoothing, and then these words for each feature in the readings' order:
#: its centre; a right shift; the limit of its running mean; the limit of a jump; and its slack, the
#: levels by which noise may take it beyond the map. A limit of 0 is none, and only a feature that
#: was drifting has the second.
PLAN_WORDS = const(5)
JUMP = const(3)
_SLACK = const(4)
MAX_LIMIT = const(8191)
MAX_SMOOTHING_BITS = const(6)
#: One wild sample counts as this many limits at most, so it soon fades from the running mean.
MOST_LIMITS = const(4)
FRACTION_BITS = const(6)

# A table's entry is the plan's first four words, and then 2^_GAIN_BITS divided by each limit.
_ENTRY_WORDS = const(6)
_GAIN_BITS = const(22)
# The watch's words in the model's verdict: whether it has had a sample, and the running means.
_HAS_BEGUN = const(WATCH_WORDS)
_MEANS = const(WATCH_WORDS + 1)


@micropython.viper
def follow(readings: ptr32, table: ptr32, features: int, bits: int, verdict: ptr32) -> int:
    """Update the running means. Return the worst share of a limit, in 256ths, above its feature."""
    worst = 0
    for feature in range(features):
        entry = feature * _ENTRY_WORDS
        most = table[entry + 2] * MOST_LIMITS
        value = readings[feature] - table[entry] >> table[entry + 1]
        value = (most if value > most else 0 - most if value < 0 - most else value) << FRACTION_BITS
        mean = verdict[_MEANS + feature]
        if table[entry + JUMP] and verdict[_HAS_BEGUN] == 0:
            mean = value
        mean += value - mean + (1 << bits >> 1) >> bits
        verdict[_MEANS + feature] = mean
        jump = (value - mean if value > mean else mean - value) >> FRACTION_BITS
        most = table[entry + JUMP] << 7
        jump = (jump if jump < most else most) * table[entry + 5]
        share = ((mean if mean > 0 else 0 - mean) >> FRACTION_BITS) * table[entry + 4]
        share = (share if share > jump else jump) >> _GAIN_BITS - 8 << 8 | feature
        if share > worst:
            worst = share
    verdict[_HAS_BEGUN] = 1
    return worst


class Watch:
    def __init__(self, model: Model) -> None:
        spec, plan = model.spec, model.spec.watch
        features, words = spec.features, 1 + PLAN_WORDS * spec.features
        require("the watch's size", len(plan), words, words)
        self._bits = require("the smoothing", plan[0], 1, MAX_SMOOTHING_BITS)
        self._table = table = filled("i", _ENTRY_WORDS * features)
        self.least_threshold = 0
        is_steady = filled("H", features)
        for feature in range(features):
            at, entry = 1 + PLAN_WORDS * feature, _ENTRY_WORDS * feature
            table[entry] = require("a centre", plan[at], -MAX_READING, MAX_READING)
            table[entry + 1] = require("a shift", plan[at + 1], 0, 24)
            for word in (2, JUMP):
                limit = table[entry + word] = require("a limit", plan[at + word], 0, MAX_LIMIT)
                table[entry + word + 2] = limit and (1 << _GAIN_BITS) // limit
            self.least_threshold = max(self.least_threshold, plan[at + _SLACK])
            source = spec.channels[CHANNEL_WORDS * feature] & SOURCE_MASK
            is_steady[feature] = int(not plan[1 + PLAN_WORDS * source + JUMP])
        self._model = model
        self._blame = Blame(model, is_steady)
        self.distance = self._blame.distance
        self._worst = -1

    @micropython.native
    def classify(self) -> int:
        model = self._model
        if model.step < model.trained_at:
            return UNTRAINED
        learner, verdict = model.learner, model.verdict
        model.prepare()
        neuron, novelty = learner.predict(), self.distance()
        worst = follow(model.readings, self._table, model.spec.features, self._bits, verdict)
        # A mean at its limit scores the threshold that training set.
        score = (worst >> 9) * learner.state[-1] >> 7
        self._worst = worst & 0xFF if score > novelty else -1
        return judge(0, neuron, max(score, novelty), verdict)

    def blamed(self) -> int:
        return self._worst + 1 or self._blame.blamed()
