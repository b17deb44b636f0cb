"""Fits the constants of one layer to its evidence, by robust least squares on log errors.

A point x holds the logs of the constants. With e = log(predicted / measured) for each figure and w its weight, the fit
minimises twice the negative log posterior, for errors that follow Student's t with three degrees of freedom:

    cost(x) = sum of w * 4 * log(1 + (e / USUAL_ERROR)^2 / 3)  +  sum of ((x - prior) / deviation)^2

Nearly all the time goes to runs of the program, so the solver works on a stand-in for it. A time is a sum of parts,
and each part is proportional to a constant or to its inverse. With s = de / dx, a move by d thus gives about

    e(x + d) = e(x) + log(1 + sum of |s| * (exp(sign(s) * d) - 1))

The program is run at the point that the solver finds, and the stand-in starts again from there.
"""

import copy
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from evidence import Evidence
from numpy.typing import NDArray
from program import Constant, Values
from scipy.optimize import minimize

Vector = NDArray[np.float64]

# A miss beyond this is more likely a cause that the scenario leaves out than noise, and pulls less.
USUAL_ERROR = 0.07
# The cost has local minima, which fade where large misses count as usual. A search narrows through these in turn.
WIDER_ERRORS = (0.6, 0.2)
# Estimates have small jumps, so slopes are measured over a step that is not tiny.
DIFFERENCE_STEP = 0.04
MOST_JACOBIANS = 4
# Slopes are measured anew for a fit without one part if it moves some figure by more than this, in logs.
REACH_OF_SLOPES = 0.3
# A fit ends when a Jacobian gains less than this share of the cost.
LEAST_GAIN = 0.02
# Where constants multiply each other, the stand-in would let a time fall to nothing. It stops at this share.
LEAST_SHARE_LEFT = 0.05
DIGITS = 3


class Fitter:
    """`frozen` holds the values of the earlier layers."""

    def __init__(self, constants: list[Constant], evidence: Evidence, frozen: Values) -> None:
        self.constants, self.evidence, self.frozen = constants, evidence, frozen
        self.prior = np.log([constant.prior for constant in constants])
        self.deviations = np.array([constant.deviation for constant in constants])
        self.low, self.high = np.log([[constant.low, constant.high] for constant in constants]).T
        figures = list(evidence.compare(frozen | self.values(self.prior)).values())
        self.parts = np.array([evidence.part_of(one) for one in figures])
        self.weights = np.array(evidence.weights(figures))
        # The state of the fit starts from the priors, so that the result does not depend on the last one.
        self.point = self.prior
        self.errors = np.log([one.predicted / one.measured for one in figures])
        self.slopes = np.ones((len(figures), len(constants)))

    def values(self, point: Vector, digits: int = 6) -> Values:
        pairs = zip(self.constants, point, strict=True)
        return {constant.key: constant.text(math.exp(x), digits) for constant, x in pairs}

    def errors_at(self, point: Vector, frozen: Values, moving: Vector | None = None) -> Vector:
        """Runs the program. If `moving` is given, the figures at which it is zero keep their errors."""
        figures = None if moving is None else np.flatnonzero(moving).tolist()
        errors = self.errors.copy()
        for number, one in self.evidence.compare(frozen | self.values(point), figures).items():
            errors[number] = math.log(one.predicted / one.measured)
        return errors

    def measure_slopes(self) -> None:
        """Most figures depend on few constants, so those that a constant did not move are not run for it again."""

        def column(index: int) -> Vector:
            step = DIFFERENCE_STEP if self.point[index] + DIFFERENCE_STEP <= self.high[index] else -DIFFERENCE_STEP
            moved = self.point.copy()
            moved[index] += step
            errors = self.errors_at(moved, self.frozen, self.slopes[:, index])
            return np.asarray((errors - self.errors) / step)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            slopes = np.array(list(pool.map(column, range(len(self.point))))).T
        self.slopes = np.where(np.abs(slopes) > 1e-9, slopes, 0)

    def cost(self, point: Vector, errors: Vector, weights: Vector, usual: float = USUAL_ERROR) -> float:
        misses = 4 * weights @ np.log1p((errors / usual) ** 2 / 3)
        return float(misses + np.sum(((point - self.prior) / self.deviations) ** 2))

    def solve(self, known: Vector, errors: Vector, weights: Vector) -> Vector:
        """Minimises the cost of the stand-in that has `errors` at the point `known`, from there and from the priors."""
        rising, falling = np.maximum(self.slopes, 0), np.maximum(-self.slopes, 0)
        # The solver's variables are scaled so that the cost curves alike along each.
        scale = np.sqrt(weights @ self.slopes**2 / USUAL_ERROR**2 + 1 / self.deviations**2)

        def cost_and_gradient(scaled: Vector, usual: float) -> tuple[float, Vector]:
            point = scaled / scale
            factor = np.exp(point - known)
            share = np.maximum(1 + rising @ (factor - 1) + falling @ (1 / factor - 1), LEAST_SHARE_LEFT)
            moved = errors + np.log(share)
            pull = (share > LEAST_SHARE_LEFT) * 8 * weights * moved / (3 * usual**2 + moved**2) / share
            gradient = pull @ rising * factor - pull @ falling / factor + 2 * (point - self.prior) / self.deviations**2
            return self.cost(point, moved, weights, usual), gradient / scale

        bounds = np.array([self.low * scale, self.high * scale]).T

        def search(start: Vector, *usual_errors: float) -> tuple[float, Vector]:
            scaled = start * scale
            for usual in usual_errors:
                found = minimize(cost_and_gradient, scaled, (usual,), jac=True, bounds=bounds, options={"ftol": 1e-7})
                scaled = found.x
            return found.fun, scaled / scale

        ends = [search(known, USUAL_ERROR), search(self.prior, *WIDER_ERRORS, USUAL_ERROR)]
        return min(ends, key=lambda end: end[0])[1]

    def descend(self) -> float:
        """Moves toward the stand-in's best point as far as the program agrees. Returns the share of the cost gained."""
        before = self.cost(self.point, self.errors, self.weights)
        move = self.solve(self.point, self.errors, self.weights) - self.point
        for share in (1, 0.5, 0.25):
            point = self.point + share * move
            errors = self.errors_at(point, self.frozen)
            if (gain := 1 - self.cost(point, errors, self.weights) / before) > 0:
                self.point, self.errors = point, errors
                return gain
        return 0

    def fit(self) -> Values:
        for index in range(MOST_JACOBIANS):
            if index % 2 == 0:
                # A constant that hid behind a longer time may have come to matter, so every figure is run.
                self.slopes.fill(1)
            self.measure_slopes()
            if self.descend() + self.descend() < LEAST_GAIN:
                break
        return self.values(self.point, DIGITS)

    def unused(self) -> list[Constant]:
        return [constant for constant, slopes in zip(self.constants, self.slopes.T, strict=True) if not slopes.any()]

    def fit_without(self, part: str, frozen: Values) -> Values:
        """It follows `fit`, whose slopes it keeps where they reach. `frozen` holds the earlier layers as fitted
        without `part`."""
        rest = copy.copy(self)
        rest.frozen, rest.weights, rest.slopes = frozen, self.weights * (self.parts != part), self.slopes.copy()
        errors = self.errors if frozen == self.frozen else self.errors_at(self.point, frozen)
        # This step is taken whatever it gains, since the whole fit has seen the part.
        rest.point = self.solve(self.point, errors, rest.weights)
        rest.errors = self.errors_at(rest.point, frozen)
        rest.descend()
        if np.abs(rest.errors - errors).max() > REACH_OF_SLOPES:
            return rest.fit()
        return rest.values(rest.point, DIGITS)
