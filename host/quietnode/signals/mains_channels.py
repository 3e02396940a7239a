"""Tells voltages from currents, by the channels' names."""

import re
from collections.abc import Sequence

from quietnode.data.names import words_of

_VOLTAGE = re.compile(r"volt.*|[vu](rms|ac|in|out|load|line|mains|l?\d*|[abc]n?)|[mk]v")
_CURRENT = re.compile(r"curr.*|amp(ere)?s?|ct\d*|ma|i(rms|ac|in|out|load|line|l?\d*|[abcn])")


def voltages_and_currents(channels: Sequence[str]) -> tuple[list[str], list[str]]:
    words = {name: words_of(name) for name in channels}
    # A final A is a unit, unless it counts along with a B.
    counts_letters = any(own[-1:] == ["b"] for own in words.values())
    voltages = [name for name in channels if any(map(_VOLTAGE.fullmatch, words[name]))]
    currents = [
        name
        for name, own in words.items()
        if any(map(_CURRENT.fullmatch, own))
        or (own[-1:] == ["a"] and not counts_letters and name not in voltages)
    ]
    if len(channels) == 2 and not currents:
        currents = [name for name in channels if name not in voltages][-1:]
    return [name for name in channels if name not in currents], currents
