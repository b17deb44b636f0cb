"""Fits the constants that have a prior to measured runs, by robust least squares on log errors."""

import csv
import io
import json
import math
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

UNITS = {"": 1.0, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "B": 1.0, "MiB": 2.0**20, "GiB": 2.0**30}
# A miss beyond this is more likely a cause that the scenario leaves out than noise, and pulls less.
USUAL_ERROR = 0.07
# The runs of one source share its software and its machines, so together they count as about this many.
RUNS_A_SOURCE_IS_WORTH = 12
DIFFERENCE_STEP = 0.04
LONGEST_STEP = 0.5


def parse_quantity(text: str) -> float:
    match = re.fullmatch(r"([\d.e+-]+) ?([A-Za-z]*)", text)
    if match is None:
        raise ValueError(f"cannot read {text!r}")
    return float(match[1]) * UNITS[match[2]]


@dataclass(frozen=True)
class Constant:
    owner: str
    name: str
    unit: str
    prior: float
    low: float
    high: float

    @property
    def deviation(self) -> float:
        """Of the prior, in log units: a quarter of the physical range, and at most a factor of e."""
        return min(1.0, math.log(self.high / self.low) / 4)

    def text(self, value: float, digits: int) -> str:
        value = min(max(value, self.low), self.high)
        names = {"time": ["ns", "us", "ms", "s"], "size": ["MiB", "GiB"], "number": [""]}[self.unit]
        name = ([names[0]] + [name for name in names if UNITS[name] <= value])[-1]
        return np.format_float_positional(value / UNITS[name], digits, fractional=False, trim="-") + name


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
        """The repository that a figure comes from: the first one named."""
        names = re.findall(r"(?:^|\+ |github\.com/)([\w.-]+/[\w.-]+)", self.source)
        return str(names[0] if names else self.source).lower()


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#")))


def fitted_constants(data: Path) -> list[Constant]:
    definitions = {row["name"]: row for row in read_table(data / "constants.csv")}
    constants = []
    for row in read_table(data / "constant_values.csv"):
        if row["prior"]:
            definition, prior = definitions[row["name"]], parse_quantity(row["prior"])
            low = parse_quantity(definition["low"]) or prior / 100
            constants.append(
                Constant(row["owner"], row["name"], definition["unit"], prior, low, parse_quantity(definition["high"]))
            )
    return constants


class Fitter:
    """Points are the logs of the constants' values."""

    def __init__(self, sim: Path, cases: list[Path], constants: list[Constant], fixed: list[dict[str, str]]) -> None:
        self.command = [str(sim), "validate", *map(str, cases), "--json", "--constants", "-"]
        self.constants = constants
        self.fixed = [(row["owner"], row["name"], row["value"]) for row in fixed]
        self.prior = np.log([constant.prior for constant in constants])
        self.stiffness = np.array([constant.deviation**-2 for constant in constants])
        self.bounds = np.log([[constant.low, constant.high] for constant in constants]).T
        self.publishers = np.array([comparison.publisher for comparison in self.compare(self.prior)])

    def compare(self, point: Vector, digits: int = 6) -> list[Comparison]:
        table = io.StringIO()
        fitted = [(c.owner, c.name, c.text(math.exp(x), digits)) for c, x in zip(self.constants, point, strict=True)]
        csv.writer(table).writerows([("owner", "name", "value"), *self.fixed, *fitted])
        output = subprocess.run(self.command, input=table.getvalue(), stdout=subprocess.PIPE, text=True, check=True)
        return [Comparison(**fields) for fields in json.loads(output.stdout)["comparisons"]]

    def residuals(self, point: Vector) -> Vector:
        return np.log([comparison.predicted / comparison.measured for comparison in self.compare(point)])

    def weights(self, left_out: str = "") -> Vector:
        runs = Counter(self.publishers)
        return np.array([(name != left_out) * min(1, RUNS_A_SOURCE_IS_WORTH / runs[name]) for name in self.publishers])

    def jacobian(self, point: Vector, residuals: Vector) -> Vector:
        def column(index: int) -> Vector:
            step = DIFFERENCE_STEP if point[index] + DIFFERENCE_STEP <= self.bounds[1][index] else -DIFFERENCE_STEP
            moved = point.copy()
            moved[index] += step
            return (self.residuals(moved) - residuals) / step

        with ThreadPoolExecutor(4) as pool:
            return np.array(list(pool.map(column, range(len(point))))).T

    def cost(self, point: Vector, residuals: Vector, weights: Vector) -> float:
        """Twice the negative log posterior, with errors that follow Student's t with three degrees of freedom."""
        misfit = 4 * np.log1p((residuals / USUAL_ERROR) ** 2 / 3)
        return float(weights @ misfit + self.stiffness @ (point - self.prior) ** 2)

    def descend(self, point: Vector, jacobian: Vector, weights: Vector, steps: int) -> Vector:
        """Gauss-Newton steps on the real residuals, all with one Jacobian."""
        residuals = self.residuals(point)
        damping = 1.0
        for _ in range(steps):
            pull = weights * 4 / (3 * USUAL_ERROR**2 + residuals**2)
            gradient = jacobian.T @ (pull * residuals) + self.stiffness * (point - self.prior)
            free = ~(((point <= self.bounds[0]) & (gradient > 0)) | ((point >= self.bounds[1]) & (gradient < 0)))
            curvature = (jacobian.T * pull) @ jacobian + np.diag(self.stiffness + damping)
            step = np.zeros_like(point)
            step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
            moved = np.clip(point + np.clip(step, -LONGEST_STEP, LONGEST_STEP), *self.bounds)
            after = self.residuals(moved)
            if self.cost(moved, after, weights) < self.cost(point, residuals, weights):
                point, residuals, damping = moved, after, damping / 2
            else:
                damping *= 10
        return point

    def fit(self, rounds: int) -> tuple[Vector, Vector]:
        """From the priors, so that the result does not depend on the last one. Also gives the last Jacobian."""
        point = self.prior
        jacobian = np.zeros(0)
        for _ in range(rounds):
            jacobian = self.jacobian(point, self.residuals(point))
            point = self.descend(point, jacobian, self.weights(), steps=6)
        return point, jacobian

    def leave_one_source_out(self, jacobian: Vector) -> list[Comparison]:
        """Each source's runs, as predicted by a fit from the priors to all the others."""

        def held_out(publisher: str) -> list[Comparison]:
            point = self.descend(self.prior, jacobian, self.weights(left_out=publisher), steps=16)
            return [comparison for comparison in self.compare(point) if comparison.publisher == publisher]

        with ThreadPoolExecutor(4) as pool:
            return [one for some in pool.map(held_out, sorted(set(self.publishers))) for one in some]
