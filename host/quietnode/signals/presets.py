"""What each `--signal` measures: its features' names and units, and its words for the core."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from quietcore.signals.mains import MAX_HARMONIC
from quietcore.signals.planes import PLACE_BITS
from quietcore.signals.window import LEAST_SINE
from quietnode.errors import InputError

_BANDS = {"vibration": 16, "motion": 6}
_USUAL_HIGHEST_HARMONIC = 25
# A harmonic must stay below half the rate even if the grid runs this much too fast.
_FREQUENCY_MARGIN = 1.05


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What decides a front end's features."""

    signal: str
    rate_hz: float
    window: int
    fundamental_hz: float
    harmonics: tuple[int, ...]
    channels: tuple[str, ...]
    #: For mains, how many of the channels are voltages. They come first.
    voltages: int = 0


@dataclass(frozen=True)
class Feature:
    name: str
    #: The core's integer is the feature, in terms of samples, times 10^decimals.
    decimals: int = 0
    #: The channels of whose units its own is the product.
    channels: tuple[int, ...] = ()
    is_decibels: bool = False


#: A preset's module in the core, its features, and its own words.
Recipe = tuple[str, list[Feature], list[int]]


def _basic(shape: Shape) -> Recipe:
    if len(shape.channels) > 1:
        raise InputError(
            f"there are {len(shape.channels)} channels: choose one with --column, or a --signal"
        )
    words = [round(shape.rate_hz)]
    for harmonic in shape.harmonics:
        frequency_hz = harmonic * shape.fundamental_hz
        turn = 2 * math.pi * frequency_hz / shape.rate_hz
        if not 0 < turn < math.pi or round(math.sin(turn) * 2**15) < LEAST_SINE:
            raise InputError(
                f"harmonic {harmonic} ({frequency_hz:g} Hz) must lie between 1/64 and 31/64 "
                f"of the {shape.rate_hz:g} Hz rate: change --rate or --harmonics"
            )
        words += [round(math.cos(turn) * 2**16), round(math.sin(turn) * 2**15)]
    features = [Feature(name, 0, (0,)) for name in ("mean", "rms", "peak")]
    features += [Feature("crest_x100"), Feature("frequency_x100")]
    features += [Feature(f"h{harmonic}", 0, (0,)) for harmonic in shape.harmonics]
    return "window", features, words


def _spectrum(shape: Shape) -> Recipe:
    is_motion, bins, bands = shape.signal == "motion", shape.window // 2, _BANDS[shape.signal]
    spaced = np.geomspace(1, bins, bands + 1) if is_motion else np.linspace(0, bins, bands + 1)
    edges = np.unique(np.rint(spaced).clip(1)).astype(int).tolist()
    hertz = [
        np.format_float_positional(edge * shape.rate_hz / shape.window, 4, False, False, "-")
        for edge in edges
    ]

    def of_channel(channel: int, prefix: str) -> Iterator[Feature]:
        for name in ("mean", "rms") if is_motion else ("rms",):
            yield Feature(prefix + name, 1, (channel,))
        yield from (Feature(prefix + name, 2) for name in ("crest", "kurtosis"))
        for low, high in pairwise(hertz):
            yield Feature(f"{prefix}db_{low}_{high}hz", 2, (channel,), is_decibels=True)

    prefixes = [f"{name}_" for name in shape.channels] if shape.channels[1:] else [""]
    features = [
        one for channel, prefix in enumerate(prefixes) for one in of_channel(channel, prefix)
    ]
    if is_motion:
        features += [Feature(f"{a}_{b}_correlation", 3) for a, b in combinations(shape.channels, 2)]
    return "spectrum", features, [int(is_motion), *edges]


def _mains(shape: Shape) -> Recipe:
    cycle = shape.rate_hz / shape.fundamental_hz
    possible = min(math.floor(cycle / 2 / _FREQUENCY_MARGIN), MAX_HARMONIC)
    if cycle < 8 or not all(0 < harmonic <= possible for harmonic in shape.harmonics):
        raise InputError(
            f"{shape.rate_hz:g} samples a second show only harmonics 1 to {possible} of "
            f"{shape.fundamental_hz:g} Hz, and a cycle needs 8: change --rate or --harmonics"
        )
    if shape.window < 2 * cycle:
        raise InputError(f"--window must hold two cycles, which is {math.ceil(2 * cycle)} samples")
    count, voltages = len(shape.channels), shape.voltages
    names = list(shape.channels)
    if voltages <= 1 and count - voltages <= 1:
        names = ["voltage", "current"][1 - voltages :][:count]

    features = []
    for channel, name in enumerate(names):
        features += [
            Feature(f"{name}_{end}", 1, (channel,)) for end in ("rms", "rms_min", "rms_max")
        ]
        features.append(Feature(f"{name}_thd_percent", 2))
        features += [Feature(f"{name}_h{order}", 1, (channel,)) for order in shape.harmonics]
    features.append(Feature("frequency", 2))
    for current in range(voltages, count) if voltages else ():
        pair = min(current - voltages, voltages - 1), current
        prefix = f"{names[current]}_" * (count - voltages > 1)
        features += [
            Feature(f"{prefix}{kind}_power", -2, pair) for kind in ("real", "reactive", "apparent")
        ]
        features.append(Feature(f"{prefix}power_factor", 3))
    highest = max(min(possible, _USUAL_HIGHEST_HARMONIC), *shape.harmonics, 1)
    timing = [round(shape.rate_hz * 100 * 2**PLACE_BITS), round(cycle * 2**PLACE_BITS)]
    return "mains", features, [voltages, *timing, highest, *shape.harmonics]


BASIC = "basic"
PRESETS: dict[str, Callable[[Shape], Recipe]] = {
    BASIC: _basic,
    "vibration": _spectrum,
    "motion": _spectrum,
    "mains": _mains,
}
