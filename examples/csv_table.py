"""Reads the examples' .csv files, as an instrument, an editor or a spreadsheet saves them."""

import csv
import math
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A spreadsheet's errors, such as #N/A and #DIV/0!, start in the same way.
COMMENT = re.compile(r"#(?!(N/A|[A-Z/0]+[!?])$)")


def read_columns(path: str, names: Sequence[str], words: Collection[str] = ()) -> list[list]:
    """The columns of these names. All hold numbers, but for `words`. A fault ends the program.

    They are found by their names if the heading has them all, and otherwise by their order.
    """
    try:
        rows = split(Path(path).read_text(encoding="utf-8-sig").splitlines())
        return pick(rows, names, words)
    except UnicodeError:
        sys.exit(f"{path}: it is not UTF-8 text: save it as that")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{path}: {error}")


def split(lines: list[str]) -> dict[int, list[str]]:
    """The cells of each line that has any, by its number."""
    last = next((line for line in lines[::-1] if re.match(r"[^#]*\d", line)), "")
    reader = csv.reader(lines, delimiter=next((mark for mark in "\t;" if mark in last), ","))
    rows = {}
    for cells in reader:
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            rows[reader.line_num] = row
    return rows


def pick(rows: dict[int, list[str]], names: Sequence[str], words: Collection[str]) -> list[list]:
    data = {line: row for line, row in rows.items() if not COMMENT.match(row[0])}
    # Titles and the heading come before the first line that has two numbers.
    starts = [line for line, row in data.items() if sum(map(bool, map(NUMBER.fullmatch, row))) > 1]
    if not starts:
        raise ValueError("no line holds numbers with commas, semicolons or tabs between them")
    first, width = starts[0], len(data[starts[0]])
    headings = [row for line, row in rows.items() if line < first and len(row) == width]
    places = find_places(headings[-1] if headings else [], names, first, width)
    columns, marks = [[] for _ in names], set()
    for line, row in data.items():
        if line < first and not (len(row) > 1 and NUMBER.fullmatch(row[0])):
            continue
        if len(row) != width:
            raise ValueError(f"line {line} has {len(row)} values, but line {first} has {width}")
        for name, place, column in zip(names, places, columns, strict=True):
            if not row[place]:
                raise ValueError(f"line {line}: {name} is empty")
            column.append(row[place] if name in words else number(row[place], name, line, marks))
    return columns


def find_places(heading: list[str], names: Sequence[str], line: int, width: int) -> list[int]:
    given = [cell.partition("(")[0].strip("# ").lower() for cell in heading]
    wanted = [name.lower() for name in names]
    if all(given.count(name) == 1 for name in wanted):
        return [given.index(name) for name in wanted]
    listed = f"{len(names)} columns {', '.join(names)}"
    if width != len(names):
        raise ValueError(f"line {line} has {width} values, but no heading names the {listed}")
    if any(name in wanted and name != wanted[place] for place, name in enumerate(given)):
        raise ValueError(f"the heading must name all of the {listed}, or have them in that order")
    return list(range(width))


def number(cell: str, name: str, line: int, marks: set[str]) -> float:
    """`marks` gathers the file's decimal marks. Of two, one would be between thousands."""
    if not NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
        raise ValueError(f"line {line}: {name} is {cell!r}, but it must be a finite number")
    marks |= set(cell) & set(".,")
    if len(marks) > 1:
        raise ValueError(f"line {line}: {name} is {cell}, but others have another decimal mark")
    return value
