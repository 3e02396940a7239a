"""The units that both ALM rules are built from: one input's planes, split by a partner input."""

from array import array

from quietcore.spec import Spec, require
from quietcore.viper import const

#: A unit's words: main input, partner input, nodes, partitions, width of the ink drop.
UNIT_WORDS = const(5)
MAX_UNITS = const(256)
MAX_NODES = const(128)
MAX_PARTITIONS = const(33)
#: A shift. A place that never had ink is then as strange as a quarter of a range outside it.
SPREAD_TO_LEVELS = const(5)


def count_cells(spec: Spec, units: array, widest_drop: int) -> int:
    """Check the units; return how many cells one table of each holds in all."""
    if len(units) % UNIT_WORDS:
        raise ValueError("the last ALM unit is incomplete")
    require("the number of ALM units", len(units) // UNIT_WORDS, 1, MAX_UNITS)
    cells = 0
    for at in range(0, len(units), UNIT_WORDS):
        main, partner, nodes, partitions, drop = units[at : at + UNIT_WORDS]
        require("a unit's input", main, 0, spec.features - 1)
        require("a unit's partner", partner, 0, spec.features - 1)
        require("a unit's nodes", nodes, 2, MAX_NODES)
        require("a unit's partitions", partitions, 1, MAX_PARTITIONS)
        require("a unit's drop", drop, 0, widest_drop)
        cells += nodes * partitions
    return cells
