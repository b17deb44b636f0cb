"""Fits a layer whole and without each part of its evidence, and predicts the parts that were left out."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from evidence import Evidence
from fit import Fitter
from program import Comparison, Constant, Values


@dataclass
class Fits:
    """The values of the layers so far: from all the evidence, and where they differ, without a source or a fold."""

    whole: Values = field(default_factory=dict)
    left_out: dict[str, Values] = field(default_factory=dict)

    def without(self, part: str) -> Values:
        return self.whole | self.left_out.get(part, {})

    def add_layer(self, constants: list[Constant], evidence: Evidence) -> list[Constant]:
        """Returns the constants on which no figure depends, and which thus stay at their priors."""
        fitter = Fitter(constants, evidence, self.whole)
        values = fitter.fit()
        parts = sorted(set(map(str, fitter.parts)))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            refits = list(pool.map(lambda part: fitter.fit_without(part, self.without(part)), parts))
        self.whole = self.whole | values
        for part, refit in zip(parts, refits, strict=True):
            self.left_out[part] = self.left_out.get(part, {}) | refit
        return fitter.unused()


@dataclass(frozen=True)
class Figure:
    layer: str
    part: str
    fitted: Comparison
    left_out: Comparison


def predict(layer: str, evidence: Evidence, fits: Fits) -> list[Figure]:
    """The program itself predicts every figure, from the whole fit and from the one that has not seen it."""
    fitted = evidence.compare(fits.whole)
    parts = {number: evidence.part_of(one) for number, one in fitted.items()}
    left_out: dict[int, Comparison] = {}
    for part in set(parts.values()):
        left_out |= evidence.compare(fits.without(part), [number for number in parts if parts[number] == part])
    return [Figure(layer, parts[number], one, left_out[number]) for number, one in fitted.items()]
