"""The firmware's `build` module: its identity, and kernel tests that CPython has answered."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

from quietcore.formats.spec_writer import pack_spec
from quietcore.hopfield import SIGMOID, Memory
from quietcore.selftest import exercise_front_end, exercise_hopfield, exercise_model
from quietcore.signals.cellular import TEMPLATES
from quietnode.board.compiler import build_id
from quietnode.hardware.sensors import SENSORS
from quietnode.learners import LEARNERS
from quietnode.learners.base import Blueprint, TinyModel
from quietnode.signals.front_end import FrontEnd
from quietnode.signals.scaling import scale_table

Case = tuple[Callable[[bytes], int], bytes]

_KNOTS = (-12_000, -6000, -1000, 500, 15_000)


def cases() -> dict[str, list[Case]]:
    """Each group's tests. A learner's group has the name of its module in the core."""
    groups = defaultdict[str, list[Case]](list)
    for learner in LEARNERS.values():
        for tiny in learner.known_answers():
            groups[tiny.blueprint.module].append((exercise_model, _spec_of(tiny)))
    for sensor in SENSORS.values():
        for group, case in sensor.known_answers().items():
            groups[group].append(case)
    for signal, channels, window in (("basic", "v", 32), ("motion", "xy", 64), ("mains", "vi", 48)):
        given = {"signal": signal, "rate_hz": 800, "window": window, "harmonics": (1, 3)}
        front_end = FrontEnd.plan(channels, given)
        groups[front_end.module].append((exercise_front_end, array("i", front_end.words).tobytes()))
    filtered = TinyModel(Blueprint("linear", 6, b""), features=4, classes=2)
    groups["filter"].append((exercise_model, _spec_of(filtered, [2, 2, *TEMPLATES["edges"]])))
    memory = Memory([[1, 0, 1, 1]], SIGMOID)
    memory.present([1, 0, 0, 1])
    groups["hopfield"].append((exercise_hopfield, memory.pack()))
    return dict(groups)


@cache
def build_module() -> str:
    answers = {
        group: [(test.__module__, test.__name__, setup, test(setup)) for test, setup in tests]
        for group, tests in cases().items()
    }
    return f"BUILD = {build_id()!r}\nANSWERS = {answers!r}\n"


def _spec_of(tiny: TinyModel, template: Sequence[int] = ()) -> bytes:
    blueprint = tiny.blueprint
    # One feature is scaled in segments.
    channels, segments = scale_table(
        [(source, _KNOTS[:: 4 if source else 1]) for source in range(tiny.features)]
    )
    # One feature is watched as if it had been drifting.
    plans = ([500, 3, 900, 0 if source else 2000, 100] for source in range(tiny.features))
    watch = [blueprint.smoothing_bits, *chain(*plans)] if blueprint.smoothing_bits else []
    return pack_spec(
        channels,
        blueprint.settings,
        list(template),
        segments,
        watch,
        kind=blueprint.kind,
        classes=tiny.classes,
        rows=3,
        steps=blueprint.steps,
        seed=1,
    )
