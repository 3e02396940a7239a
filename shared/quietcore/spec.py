"""Everything that fixes a model before it learns. Parsing checks it, as kernels check nothing."""

from array import array

from quietcore.viper import const

# The kinds of model.
SOM = const(1)
ALM = const(2)
PAPER_ALM = const(3)
LINEAR = const(4)
# With these, the groups of kernels that are tested together.
FILTER = const(5)
WINDOW = const(6)
HOPFIELD = const(7)

MAX_FEATURES = const(128)
MAX_CLASSES = const(255)
MAX_STEPS = const(100_000_000)
MAX_SEED = const(999_999_999)
MAX_READING = const(0x1FFFFFFF)
MAX_SPEC_BYTES = const(8192)

#: Words per feature in the scale table: source, low, shift, limit, gain.
CHANNEL_WORDS = const(5)
_HEADER_WORDS = const(7)


def require(name: str, value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    return value


class Spec:
    """`classes` is 0 where the result is a quantity or, for a map, the winning neuron.

    `rows` is the size of the training set and `steps` the length of the main learning phase.
    `settings` belongs to the learner, `channels` to the scaler and `template` to the frame filter.
    """

    def __init__(self, packed: bytes) -> None:
        if len(packed) % 4 or not 4 * _HEADER_WORDS <= len(packed) <= MAX_SPEC_BYTES:
            raise ValueError("the model's description has an impossible size")
        words = array("i", packed)
        self.kind = require("the kind of model", words[0], SOM, LINEAR)
        self.features = require("the number of features", words[1], 1, MAX_FEATURES)
        self.classes = require("the number of classes", words[2], 0, MAX_CLASSES)
        self.rows = require("the number of rows", words[3], 1, MAX_STEPS)
        self.steps = require("the number of steps", words[4], 1, MAX_STEPS)
        self.seed = require("the seed", words[5], 0, MAX_SEED)
        settings_at = _HEADER_WORDS + CHANNEL_WORDS * self.features
        template_at = settings_at + require("the settings", words[6], 0, len(words) - settings_at)
        self.channels = words[_HEADER_WORDS:settings_at]
        self.settings = words[settings_at:template_at]
        self.template = words[template_at:]

    @property
    def outputs(self) -> int:
        """One score serves a quantity or two classes; more classes get one each."""
        return self.classes if self.classes > 2 else 1


def pack_spec(
    kind: int,
    classes: int,
    rows: int,
    steps: int,
    seed: int,
    channels: list[int],
    settings: list[int],
    template: list[int],
) -> bytes:
    header = [kind, len(channels) // CHANNEL_WORDS, classes, rows, steps, seed, len(settings)]
    return bytes(array("i", header + channels + settings + template))
