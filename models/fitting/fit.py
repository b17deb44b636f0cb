"""Fits the constants that have a prior to measured runs, by robust least squares on log errors.

A point x holds the logs of the constants. With e = log(predicted / measured) for each figure and w its weight, the fit
minimises twice the negative log posterior, for errors that follow Student's t with three degrees of freedom:

    cost(x) = sum of w * 4 * log(1 + (e / USUAL_ERROR)^2 / 3)  +  sum of ((x - prior) / deviation)^2

Nearly all the time goes to runs of the program. A Jacobian takes one for each constant, and a step only one, so each
Jacobian serves many steps.
"""

import math
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from program import Program, Values
from scipy.optimize import least_squares

Vector = NDArray[np.float64]

# A miss beyond this is more likely a cause that the scenario leaves out than noise, and pulls less.
USUAL_ERROR = 0.07
# The runs of one source share its software and its machines, so together they count as about this many.
RUNS_A_SOURCE_IS_WORTH = 12
# Estimates have small jumps, so slopes are measured over a step that is not tiny.
DIFFERENCE_STEP = 0.04
MOST_JACOBIANS = 5
MOST_STEPS = 16
# A descent ends when a step gains less than the first share of the cost, and the fit when a Jacobian gains less than
# the second.
LEAST_GAIN_OF_A_STEP = 0.001
LEAST_GAIN_OF_A_JACOBIAN = 0.02


class Fitter:
    def __init__(self, program: Program, cases: list[Path]) -> None:
        self.program, self.cases = program, cases
        self.prior = np.log([constant.prior for constant in program.constants])
        self.deviations = np.array([constant.deviation for constant in program.constants])
        self.low, self.high = np.log([[constant.low, constant.high] for constant in program.constants]).T
        self.known_errors: dict[bytes, Vector] = {}
        self.publishers = [one.publisher for one in program.compare(cases, self.values(self.prior))]

    def values(self, point: Vector, digits: int = 6) -> Values:
        pairs = zip(self.program.constants, point, strict=True)
        return {(constant.owner, constant.name): constant.text(math.exp(x), digits) for constant, x in pairs}

    def errors(self, point: Vector) -> Vector:
        key = point.tobytes()
        if key not in self.known_errors:
            comparisons = self.program.compare(self.cases, self.values(point))
            self.known_errors[key] = np.log([one.predicted / one.measured for one in comparisons])
        return self.known_errors[key]

    def weights(self, left_out: str | None = None) -> Vector:
        runs = Counter(self.publishers)
        return np.array([(name != left_out) * min(1, RUNS_A_SOURCE_IS_WORTH / runs[name]) for name in self.publishers])

    def jacobian(self, point: Vector) -> Vector:
        errors = self.errors(point)

        def column(index: int) -> Vector:
            step = DIFFERENCE_STEP if point[index] + DIFFERENCE_STEP <= self.high[index] else -DIFFERENCE_STEP
            moved = point.copy()
            moved[index] += step
            return (self.errors(moved) - errors) / step

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.array(list(pool.map(column, range(len(point))))).T

    def descend(self, start: Vector, jacobian: Vector, weights: Vector) -> tuple[Vector, float]:
        """Steps on the real errors, all with one Jacobian. Returns the point reached and its cost."""
        figures, scale = len(weights), 3 * USUAL_ERROR**2

        def residuals(point: Vector) -> Vector:
            return np.concatenate([self.errors(point), (point - self.prior) / self.deviations])

        def loss(squares: Vector) -> Vector:
            """Each square's term of the cost and its two derivatives. With the second at zero, a step reweights the
            figures, and an outlier cannot take the curvature away."""
            terms = np.array([squares, np.ones_like(squares), np.zeros_like(squares)])
            terms[0, :figures] = 4 * weights * np.log1p(squares[:figures] / scale)
            terms[1, :figures] = 4 * weights / (scale + squares[:figures])
            return terms

        found = least_squares(
            residuals,
            start,
            jac=lambda _: np.vstack([jacobian, np.diag(1 / self.deviations)]),
            bounds=(self.low, self.high),
            loss=loss,
            ftol=LEAST_GAIN_OF_A_STEP,
            max_nfev=MOST_STEPS,
        )
        return found.x, 2 * found.cost

    def fit(self) -> tuple[Vector, Vector]:
        """Starts from the priors, so that the result does not depend on the last one. Also gives the last Jacobian."""
        point, cost = self.prior, math.inf
        for _ in range(MOST_JACOBIANS):
            jacobian, before = self.jacobian(point), cost
            point, cost = self.descend(point, jacobian, self.weights())
            if cost > (1 - LEAST_GAIN_OF_A_JACOBIAN) * before:
                break
        return point, jacobian

    def fit_without_each_publisher(self, jacobian: Vector) -> dict[str, Vector]:
        """Each fit starts from the priors, since the whole fit has seen the runs that are left out."""

        def fit_without(publisher: str) -> Vector:
            return self.descend(self.prior, jacobian, self.weights(left_out=publisher))[0]

        publishers = sorted(set(self.publishers))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(publishers, pool.map(fit_without, publishers), strict=True))
