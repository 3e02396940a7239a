"""Where a table's header and data are, below any titles and above any units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from quietnode.data.cells import UNIT, Kind, kind_of
from quietnode.data.names import label_like, unique_names
from quietnode.errors import InputError

#: A line number in the source, and that line's cells.
Row = tuple[int, list[str]]

_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{UNIT}|-|units?|text")
_COMMENT_MARK = re.compile(r"^\s*(#|//|%)\s*(?=\w)")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    #: The header's cells as written, by which to know a repeat of it; None without a header.
    header: list[str] | None
    #: Index of the first data row among the rows that were examined.
    start: int
    #: A row with fewer cells than this has lost some.
    least_cells: int
    notes: tuple[str, ...]


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_layout(source: str, rows: list[Row]) -> Layout:
    """Work out the layout from a table's first rows, none of them blank."""
    kinds = [[kind_of(cell) for cell in cells] for _, cells in rows]
    numeric = [index for index, row in enumerate(kinds) if "number" in row]
    if not numeric:
        raise InputError(
            f"{source}: no rows of numbers; expected one sample per row, one reading per column"
        )
    # Titles come first, so the later rows show what data looks like.
    typical = numeric[len(numeric) // 3 :]
    width = mode(filled_width(rows[index][1]) for index in typical)
    typed = _typed_columns([kinds[index] for index in typical], width)
    is_data = [_is_data(row, typed, width) for row in kinds]
    body = next((i for i in numeric if all(is_data[i : i + 3])), numeric[-1])

    at = _header_index(rows[: body + 1], kinds, typed, width)
    if at is None:
        start = next((index for index in numeric if is_data[index]), numeric[0])
        widest = max(filled_width(rows[index][1]) for index in typical)
        full_width = min(widest, mode(len(rows[index][1]) for index in typical))
        names = unique_names([""] * full_width)
        note = f"no header: the columns are named column1 to {names[-1]}"
        return Layout(names, None, start, width, (note, *_ignored(rows[:start])))

    start = at + 1
    while start < body and "number" not in kinds[start] and _words_in(kinds[start], typed):
        start += 1
    first_column = [rows[index][1][0] for index in typical]
    names = unique_names(_header_cells(source, rows[at], width, first_column))
    return Layout(names, rows[at][1], start, width, _ignored(rows[:at] + rows[at + 1 : start]))


def _typed_columns(kinds: list[list[Kind]], width: int) -> list[int]:
    """The columns that hold numbers or times, where a word stands out."""
    columns = ([row[index] for row in kinds if index < len(row)] for index in range(width))
    return [
        index
        for index, column in enumerate(columns)
        if column.count("number") + column.count("time") > column.count("word")
    ]


def _words_in(row: list[Kind], columns: list[int]) -> int:
    return sum(row[index] == "word" for index in columns if index < len(row))


def _is_data(row: list[Kind], typed: list[int], width: int) -> bool:
    return len(row) >= width and "number" in row and not _words_in(row, typed)


def _header_index(
    rows: list[Row], kinds: list[list[Kind]], typed: list[int], width: int
) -> int | None:
    """The row that names the most columns; the last of `rows` is the first that looks like data."""

    def merit(index: int) -> tuple[int, bool, bool, int]:
        cells = _respaced(rows[index][1], width)
        words = {cell.strip() for cell in cells if kind_of(cell) == "word"}
        are_units = sum(bool(_UNIT_CELL.fullmatch(word)) for word in words) * 2 > len(words)
        return min(len(words), width), filled_width(cells) <= width, not are_units, index

    def could_be_header(index: int) -> bool:
        cells = _respaced(rows[index][1], width)
        is_title = filled_width(cells) == 1 and width > 1
        if is_title and (width > 2 or " " in cells[0].strip()):
            return False
        return len(cells) != len(rows[index][1]) or bool(_words_in(kinds[index], typed or [0]))

    # Names can be numbers: frequencies beside "label", or the 0, 1, 2 of a data frame.
    first = [cell.strip() for cell in rows[-1][1]]
    counted = [cell for cell in first if cell]
    if label_like(first) or (len(counted) > 2 and counted == list(map(str, range(len(counted))))):
        return len(rows) - 1
    return max(filter(could_be_header, range(len(rows) - 1)), key=merit, default=None)


def _respaced(cells: list[str], width: int) -> list[str]:
    """A header's cells without a comment mark, split at spaces if that is what fits the data."""
    if cells[0].strip() in ("#", "//", "%") and filled_width(cells) == width + 1:
        return cells[1:]
    cells = [_COMMENT_MARK.sub("", cells[0]), *cells[1:]]
    if filled_width(cells) == 1 and len(cells[0].split()) == width:
        return cells[0].split()
    return cells


def _header_cells(source: str, header: Row, width: int, first_column: list[str]) -> list[str]:
    line, cells = header[0], _respaced(header[1], width)
    named = filled_width(cells)
    if len(cells) >= width:
        return cells[: max(named, width)]
    if named == width - 1 and _are_row_names(first_column):
        return ["row names", *cells[:named]]
    raise InputError(
        f"{source}, line {line}: {named} column names over rows of {width} values; "
        "name every column, and use semicolons between numbers that have decimal commas"
    )


def _are_row_names(cells: list[str]) -> bool:
    """R writes each row's name first, and no heading over them."""
    if all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return len(set(cells)) == len(cells)
    return all(kind_of(cell) != "number" for cell in cells)


def _ignored(rows: list[Row]) -> tuple[str, ...]:
    if not rows:
        return ()
    if len(rows) == 1:
        return (f"line {rows[0][0]} is ignored as a title or units",)
    return (f"{len(rows)} lines from line {rows[0][0]} on are ignored as titles or units",)
