"""Short exercises of the kernels, whose checksums CPython and a board must agree on."""

from array import array
from binascii import crc32

from quietcore import row_codec
from quietcore.buffers import filled
from quietcore.model import Model
from quietcore.policy import Policy, observe
from quietcore.rng import Random
from quietcore.scale import pick
from quietcore.spec import HOPFIELD, WINDOW


def exercise(group: int, setup: bytes) -> int:
    random = Random(group)
    if group == WINDOW:
        from quietcore.window import Window

        window = Window(list(array("i", setup)))
        for at in range(len(window.samples)):
            window.samples[at] = random.draw() >> 3
        features = filled("i", window.features)
        window.measure(features)
        return crc32(features)
    if group == HOPFIELD:
        from quietcore.hopfield import unpack_and_settle

        return crc32(unpack_and_settle(setup))
    return _exercise_model(Model(setup, 4096), random)


def _exercise_model(model: Model, random: Random) -> int:
    width = len(model.readings)
    cursor = filled("i", row_codec.CURSOR_WORDS)
    raw, inputs = filled("i", width), filled("i", 3 * width, 15_000)
    for at in range(width):
        inputs[3 * at], inputs[3 * at + 1] = at, 1
    policy = Policy([3, 0, 1, 1, 2, 0, 0])
    checksum = 0
    for step in range(sum(model.phases) + 4):
        row = row_codec.pack_row([random.draw() - 16384 for _ in range(width)])
        cursor[row_codec.AT] = 0
        row_codec.unpack_row(row, len(row), cursor, raw, width)
        pick(raw, inputs, model.readings, width)
        result = model.classify()
        checksum = crc32(
            array("i", (result, model.novelty, observe(policy.tally, result))), checksum
        )
        model.learn(step % (model.spec.classes or 4096))
    return crc32(model.export(), crc32(policy.tally, checksum))
