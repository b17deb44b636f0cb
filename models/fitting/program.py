"""Asks the built program for its constants, and for its predictions of measured runs and kernels."""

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

# They are fitted in this order, and each is frozen before the next.
LAYERS = ("kernel", "backend", "framework")

# A value within this factor of a bound would probably cross it if it could.
NEAR_A_BOUND = 1.03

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


@dataclass(frozen=True)
class Constant:
    owner: str
    name: str
    layer: str
    units: dict[str, float]
    prior: float
    low: float
    high: float

    @property
    def key(self) -> tuple[str, str]:
        return self.owner, self.name

    def is_near_a_bound(self, text: str) -> bool:
        return not self.low * NEAR_A_BOUND < parse_quantity(text)[0] < self.high / NEAR_A_BOUND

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


class Program:
    """`table` is the file of the constants' values, in which a row with a prior and a layer is one to fit."""

    def __init__(self, sim: Path, table: Path) -> None:
        self.sim = sim
        rows = read_table(table)
        self.values: Values = {(row["owner"], row["name"]): row["value"] for row in rows}
        listed = json.loads(self.run(["list", "constants", "--json"]))
        definitions = {one["name"]: one for one in listed}
        of_devices = {one["name"] for one in listed if one["owner"] == "device"}
        of_kernels = of_devices & {row["name"] for row in rows if row["layer"] == "kernel"}
        self.constants = []
        for row in rows:
            owner, name, layer = row["owner"], row["name"], row["layer"]
            if layer not in (LAYERS if row["prior"] else ("",)):
                raise ValueError(f"{owner},{name}: a row has both a prior and one of the layers {LAYERS}, or neither")
            if not layer:
                continue
            if layer != "kernel" and name in of_kernels:
                raise ValueError(f"{owner},{name}: whole runs may not move a kernel's constant")
            prior, _ = parse_quantity(row["prior"])
            low, _ = parse_quantity(definitions[name]["low"])
            high, units = parse_quantity(definitions[name]["high"])
            # The fit works on logs, so a range cannot start at zero.
            self.constants.append(Constant(owner, name, layer, units, prior, low or prior / 100, high))

    def constants_of(self, layer: str) -> list[Constant]:
        return [constant for constant in self.constants if constant.layer == layer]

    def run(self, words: list[str], given: str = "") -> str:
        return subprocess.run([self.sim, *words], input=given, stdout=subprocess.PIPE, text=True, check=True).stdout

    def compare(self, files: list[Path], changed: Values) -> list[Comparison]:
        """Every value is passed, since one given for `device` would hide a family's built-in one."""
        table = io.StringIO()
        rows = [(*key, value) for key, value in (self.values | changed).items()]
        csv.writer(table).writerows([("owner", "name", "value"), *rows])
        report = self.run(["validate", *map(str, files), "--json", "--constants", "-"], table.getvalue())
        return [Comparison(**fields) for fields in json.loads(report)["comparisons"]]
