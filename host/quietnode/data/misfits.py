"""Refuses tables that would be read without an error, but wrongly."""

import re

import numpy as np

from quietnode.data.cells import kind_of, quoted
from quietnode.data.columns import Columns
from quietnode.data.layout import long_layout
from quietnode.data.names import label_like, words_of
from quietnode.errors import InputError

_SENSOR_NAME = re.compile(
    r"(entity|field|measurement|sensor|topic|metric|variable|parameter|channel|feed|tag)"
    r"( (id|name|key|type))?|name|key"
)
_VALUE_NAMES = ("value", "state", "reading", "payload")
_HEXADECIMAL = re.compile(r"[\da-f]{1,8}", re.I)
#: One number with text round it. Not "pump2" or "room 12", which are names.
_BEFORE = r"(?:\D*|.* -?)(?=\d+\.\d)|(?:.*(?:[]=>)(|*]|(?<!:\w)\D:|: ) ?)?-?"
_NUMBER_IN_TEXT = re.compile(rf"({_BEFORE})\d+(?:\.\d+)?(\D*)")
_TAGGED_NUMBER = re.compile(rf"({_BEFORE}|\D+ -?)\d+(?:\.\d+)?(\D*)")
_IDENTIFIER = re.compile(
    r"\b(u?id|hash|crc|checksum|serial|code|addr(ess)?|version|firmware|name|notes?|comments?)\b"
)
#: More different cells than this are readings, and not the names of classes or devices.
_MOST_NAMES = 20
_ROWS_READ = 1000


def check_one_sample_per_row(columns: Columns, label: int | None) -> None:
    """Refuse a table whose one column of values mixes the readings of several sensors."""
    table = columns.table
    names = [" ".join(words_of(name)) for name in table.names]
    numeric = [index for index, kind in enumerate(columns.kinds) if kind == "number"]
    values = [i for i in numeric if names[i] in _VALUE_NAMES or len(numeric) == 1]
    # Home Assistant's states are mostly words if its switches outnumber its sensors.
    if not values and not {"entity id", "state"} <= set(names):
        return
    for index, cells in enumerate(table.columns):
        is_key = columns.kinds[index] == "word" or names[index].endswith(" id")
        if index == label or not is_key or label_like([names[index]]):
            continue
        sensors = set(cells[:: 1 + len(cells) // _ROWS_READ].tolist() + cells[:99].tolist()) - {""}
        # Under any other heading, sensors give themselves away by taking turns.
        turn = len(sensors)
        in_turn = values[-1:] == [len(names) - 1] and 1 < turn < len(cells) / 4
        in_turn = in_turn and bool(
            np.mean(cells[turn:] == cells[:-turn]) > 0.9 > np.mean(cells[1:] == cells[:-1])
        )
        if turn > 1 and (_SENSOR_NAME.fullmatch(names[index]) or in_turn):
            raise long_layout(table.source, f"column {quoted(table.names[index])} names the sensor")


def check_hidden_numbers(columns: Columns, index: int, is_label: bool) -> None:
    """Refuse a column of readings that would be left out as text, or learned as classes."""
    table, name = columns.table, columns.table.names[index]
    cells = [cell for cell in table.columns[index][:_ROWS_READ].tolist() if 0 < len(cell) < 100]
    if label_like([name]) or _IDENTIFIER.search(" ".join(words_of(name))):
        return
    if len(set(cells)) <= (_MOST_NAMES if is_label else 2):
        return
    digits = list(filter(_HEXADECIMAL.fullmatch, cells))
    lettered = [
        cell for cell in digits if kind_of(cell) == "word" and not re.fullmatch(r"\D\d\d?", cell)
    ]
    is_text = columns.kinds[index] == "word"
    # With no heading to say otherwise, so many different "DATA 512" are not names.
    is_tagged = not table.has_header and len(set(cells)) > _MOST_NAMES
    pattern = _TAGGED_NUMBER if is_tagged else _NUMBER_IN_TEXT
    found = list(filter(None, map(pattern.fullmatch, cells))) if is_text else []
    texts = {re.sub(r"[-\d\s]", "", match[1] + match[2]) for match in found}
    if len(digits) > 0.9 * len(cells) and len(set(lettered)) > 2:
        cell, problem = lettered[0], "looks hexadecimal; print it in decimal or with 0x before it"
    elif len(found) > 0.9 * len(cells) and len(texts) * 2 < len(set(cells)):
        cell, problem = found[0][0], "is a number with text round it; remove the text"
    else:
        return
    place = table.place(int(np.argmax(table.columns[index] == cell)))
    raise InputError(
        f"{table.source}, {place}: {quoted(cell)} {problem}, or choose columns with --features"
    )
