"""Asks the built program for its constants, and for its predictions of measured runs."""

import csv
import io
import json
import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Each family of units has its sizes in rising order.
UNIT_FAMILIES = ({"": 1.0}, {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}, {"MiB": 2.0**20, "GiB": 2.0**30})

# The text of a value for each (owner, name), as `sim validate --constants` reads it.
Values = dict[tuple[str, str], str]


def parse_quantity(text: str) -> tuple[float, dict[str, float]]:
    """Returns the amount in seconds, bytes or no unit, and the family of its unit."""
    if match := re.fullmatch(r"([\d.e+-]+) ?([A-Za-z]*)", text):
        for units in UNIT_FAMILIES:
            if match[2] in units:
                return float(match[1]) * units[match[2]], units
    raise ValueError(f"cannot read {text!r}")


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#")))


def publisher_of(source: str) -> str:
    """A figure is credited to the first repository that its source names."""
    names = re.findall(r"(?:^|\+ |github\.com/)([\w.-]+/[\w.-]+)", source)
    return str(names[0] if names else source).lower()


@dataclass(frozen=True)
class Constant:
    owner: str
    name: str
    units: dict[str, float]
    prior: float
    low: float
    high: float

    @property
    def deviation(self) -> float:
        """The prior's deviation, in logs, is a quarter of the physical range and at most 1."""
        return min(1.0, math.log(self.high / self.low) / 4)

    def text(self, value: float, digits: int) -> str:
        value = min(max(value, self.low), self.high)
        unit = next((name for name in reversed(self.units) if self.units[name] <= value), next(iter(self.units)))
        return np.format_float_positional(value / self.units[unit], digits, fractional=False, trim="-") + unit


@dataclass(frozen=True)
class Comparison:
    suite: str
    id: str
    source: str
    measured: float
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1

    @property
    def publisher(self) -> str:
        return publisher_of(self.source)


class Program:
    """`table` is the file of the constants' values, in which a row with a prior is one to fit."""

    def __init__(self, sim: Path, table: Path) -> None:
        self.sim = sim
        rows = read_table(table)
        self.fixed = {(row["owner"], row["name"]): row["value"] for row in rows if not row["prior"]}
        definitions = {one["name"]: one for one in json.loads(self.run(["list", "constants", "--json"]))}
        self.constants = []
        for row in rows:
            if row["prior"]:
                prior, _ = parse_quantity(row["prior"])
                low, _ = parse_quantity(definitions[row["name"]]["low"])
                high, units = parse_quantity(definitions[row["name"]]["high"])
                # The fit works on logs, so a range cannot start at zero.
                self.constants.append(Constant(row["owner"], row["name"], units, prior, low or prior / 100, high))

    def run(self, words: list[str], given: str = "") -> str:
        return subprocess.run([self.sim, *words], input=given, stdout=subprocess.PIPE, text=True, check=True).stdout

    def compare(self, cases: list[Path], fitted: Values) -> list[Comparison]:
        """The fixed values are passed too, since a value given for `device` would hide a family's built-in one."""
        table = io.StringIO()
        rows = [(*key, value) for key, value in (self.fixed | fitted).items()]
        csv.writer(table).writerows([("owner", "name", "value"), *rows])
        report = self.run(["validate", *map(str, cases), "--json", "--constants", "-"], table.getvalue())
        return [Comparison(**fields) for fields in json.loads(report)["comparisons"]]
