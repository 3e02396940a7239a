"""The firmware's `build` module: its identity, and kernel tests that CPython has answered."""

from array import array
from functools import cache

from quietcore import selftest, spec
from quietcore.cellular import TEMPLATES
from quietcore.hopfield import SIGMOID, Memory
from quietcore.scale import channel
from quietnode.compiler import build_id
from quietnode.waveform import AdcSettings


def _tiny(kind: int, features: int, classes: int, settings: list[int], *template: int) -> bytes:
    channels = [word for source in range(features) for word in channel(source, -12_000, 15_000)]
    return spec.pack_spec(kind, classes, 3, 6, 1, channels, settings, list(template))


def cases() -> list[tuple[int, bytes]]:
    """Small enough to run at each boot, and between them through every kernel."""
    window = AdcSettings(window=32, harmonics=(1, 3)).kernel_settings()
    memory = Memory([[1, 0, 1, 1]], SIGMOID)
    memory.present([1, 0, 0, 1])
    return [
        (spec.SOM, _tiny(spec.SOM, 5, 3, [3, 2, 2, 0, 512, 0, 0, 4])),
        (spec.SOM, _tiny(spec.SOM, 17, 0, [2, 2, 1, 2, 256, 0, 1, 0])),
        (spec.ALM, _tiny(spec.ALM, 2, 3, [256, 16, 0, 1, 5, 3, 1])),
        (spec.PAPER_ALM, _tiny(spec.PAPER_ALM, 2, 0, [128, 16, 1, 0, 6, 2, 1])),
        (spec.LINEAR, _tiny(spec.LINEAR, 3, 3, [])),
        (spec.FILTER, _tiny(spec.LINEAR, 4, 2, [], 2, 2, *TEMPLATES["edges"])),
        (spec.HOPFIELD, memory.pack()),
        (spec.WINDOW, array("i", window).tobytes()),
    ]


@cache
def build_module() -> str:
    answers = tuple((group, setup, selftest.exercise(group, setup)) for group, setup in cases())
    return f"BUILD = {build_id()!r}\nANSWERS = {answers!r}\n"
