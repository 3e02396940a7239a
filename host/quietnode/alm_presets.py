"""The ALM's units and rates, chosen from the data's shape."""

from dataclasses import dataclass

from quietnode.data import Dataset
from quietnode.errors import InputError
from quietnode.options import Options


@dataclass(frozen=True)
class _Preset:
    #: Nodes, partitions and drop of each unit that a pair of inputs gets.
    units: tuple[tuple[int, int, int], ...]
    #: In 256ths. Additive rule: first and last alpha. Paper rule: alpha2 and alpha1.
    alphas: tuple[int, int]


_PRESETS = {
    ("additive", "curve"): _Preset(((33, 1, 3), (17, 9, 2)), (256, 16)),
    ("additive", "map"): _Preset(((17, 17, 1),), (256, 16)),
    ("additive", "wide"): _Preset(((5, 3, 1),), (128, 16)),
    ("paper", "curve"): _Preset(((64, 16, 5),), (128, 1)),
    ("paper", "map"): _Preset(((64, 16, 2),), (128, 1)),
    ("paper", "wide"): _Preset(((8, 3, 1),), (16, 1)),
}


def alm_settings(data: Dataset, options: Options) -> list[int]:
    inputs = len(data.features)
    if data.continuous:
        shape = "curve" if inputs <= 8 else "wide"
    else:
        shape = "map" if inputs <= 3 else "wide"
    preset = _PRESETS[options.rule, shape]
    units = preset.units
    asked = (options.nodes, options.partitions, options.drop)
    if asked != (None, None, None):
        nodes, partitions, drop = (
            usual if wish is None else wish for wish, usual in zip(asked, units[-1], strict=True)
        )
        units = ((nodes, partitions, drop),)

    first, second = preset.alphas
    first = options.alpha or first
    settings = [first, min(first, second)]
    for main, partner in _pairs(data, options):
        for unit in units:
            settings += [main, partner, *unit]
    return settings


def _pairs(data: Dataset, options: Options) -> list[tuple[int, int]]:
    """The named pairs both ways round; any other input is paired with the next one."""
    numbers = {name.casefold(): number for number, name in enumerate(data.features)}
    pairs = []
    for names in options.pairs:
        for name in names:
            if name.casefold() not in numbers:
                raise InputError(f"--pairs: {name!r} is not among {', '.join(data.features)}")
        main, partner = (numbers[name.casefold()] for name in names)
        pairs += [(main, partner), (partner, main)]
    paired = {main for main, _ in pairs}
    inputs = len(data.features)
    return pairs + [(main, (main + 1) % inputs) for main in range(inputs) if main not in paired]
