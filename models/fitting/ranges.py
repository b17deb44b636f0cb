"""Derives the constants behind `step_range_s` from the errors on sources that were left out of the fit."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

BARE = "none"
COVERAGE = 0.8
# An order is wrong only if the ratio errs in one direction, so it is right four times in five at this quantile.
ORDER_QUANTILE = 2 * COVERAGE - 1
# A range whose ends are more than 1.7 times apart says nothing. This leaves room for rounding.
WIDEST_ERROR = math.log(1.69) / 2
# The usual error stops short of that, so that little evidence always widens a range.
WIDEST_USUAL_ERROR = 0.9 * WIDEST_ERROR
# It is assumed that an unmeasured framework or device family adds this share to the usual variance.
UNMEASURED_SHARE = 0.5

Values = dict[tuple[str, str], str]


@dataclass(frozen=True)
class Step:
    """A measured step, as predicted by constants that were fitted without its source."""

    source: str
    framework: str
    families: frozenset[str]
    group: str
    error: float  # This is log(predicted / measured).


def step_of(case: Mapping[str, Any], source: str, predicted: float, family_of: Mapping[str, str]) -> Step:
    """`case` is an entry of scenarios/measured, and `family_of` maps the device presets to their families."""
    scenario = case["scenario"]
    devices = [pool["device"] for pool in scenario["cluster"].get("pools", [scenario["cluster"]])]
    presets = [device if isinstance(device, str) else device.get("preset") for device in devices]
    families = frozenset(family_of[preset] for preset in presets if preset)
    error = math.log(predicted / case["measured"]["step_s"])
    return Step(source, scenario.get("framework", BARE), families, case.get("group", ""), error)


def quantile(errors: Iterable[tuple[str, float]], share: float) -> float:
    """Gives the size that `share` of the errors stay within. Each comes with its source.

    The runs of a source err alike, so n of them weigh as sqrt(n): more than one run, and less than n sources.
    """
    ordered = sorted((abs(error), source) for source, error in errors)
    counts = Counter(source for _, source in ordered)
    totals = list(itertools.accumulate(counts[source] ** -0.5 for _, source in ordered))
    return next(size for (size, _), total in zip(ordered, totals, strict=True) if total >= share * totals[-1] - 1e-9)


def ratio_errors(steps: Iterable[Step]) -> list[tuple[str, float]]:
    """Gives the error of the ratio of every two steps in a group, with the group's name."""
    groups = defaultdict(list)
    for step in steps:
        if step.group:
            groups[step.group].append(step.error)
    return [(name, a - b) for name, errors in groups.items() for a, b in itertools.combinations(errors, 2)]


def doubt(scaled_errors: Sequence[tuple[str, float]]) -> float:
    """Gives 1 for an owner with no runs, and nears 0 for one with many sources that err no more than is usual.

    The errors are in units of the usual one. With n sources, and the lack of any counting as one more:
        doubt = (1 + n x excess) / (1 + n), where excess = (error^2 - 1) / UNMEASURED_SHARE, from 0 to 1
    """
    sources = len({source for source, _ in scaled_errors})
    excess = (quantile(scaled_errors, COVERAGE) ** 2 - 1) / UNMEASURED_SHARE if sources else 0
    return (1 + sources * min(max(excess, 0), 1)) / (1 + sources)


def range_constants(steps: Sequence[Step]) -> Values:
    """Gives the rows of the constants' table. `steps` need groups, both with a framework and without one.

    Bare backends and frameworks each have their usual error, and each owner adds to it:
        step_error^2 = usual^2 + doubt x most, and device_step_error^2 = doubt x most
    where `most` is cut down so that an unmeasured framework on an unmeasured device is within WIDEST_ERROR.
    """
    pools = {bare: [step for step in steps if (step.framework == BARE) == bare] for bare in (False, True)}
    usual = {bare: quantile(((one.source, one.error) for one in pool), COVERAGE) for bare, pool in pools.items()}
    base = {bare: min(error, WIDEST_USUAL_ERROR) ** 2 for bare, error in usual.items()}
    most = min(UNMEASURED_SHARE * base[False], (WIDEST_ERROR**2 - max(base.values())) / 2)

    def added_variance(own: list[Step]) -> float:
        return most * doubt([(step.source, step.error / usual[step.framework == BARE]) for step in own])

    values: Values = {}
    for owner in ["framework", *sorted({step.framework for step in steps})]:
        own = [step for step in steps if step.framework == owner]
        values[owner, "step_error"] = f"{math.sqrt(base[owner == BARE] + added_variance(own)):.3f}"
        values[owner, "framework_sources"] = str(len({step.source for step in own}))
    for owner in ["device", *sorted({family for step in steps for family in step.families})]:
        own = [step for step in steps if owner in step.families]
        values[owner, "device_step_error"] = f"{math.sqrt(added_variance(own)):.3f}"
        values[owner, "device_sources"] = str(len({step.source for step in own}))
    for owner, bare in (("framework", False), (BARE, True)):
        values[owner, "trusted_gap"] = f"{quantile(ratio_errors(pools[bare]), ORDER_QUANTILE):.3f}"
    return values


def share_inside(steps: Sequence[Step], values: Values) -> float:
    """Gives the share of `steps` in their ranges. It is below COVERAGE if the caps cut the ranges short."""

    def is_inside(step: Step) -> bool:
        framework = values.get((step.framework, "step_error"), values["framework", "step_error"])
        unmeasured = values["device", "device_step_error"]
        devices = [values.get((family, "device_step_error"), unmeasured) for family in step.families] or [unmeasured]
        return abs(step.error) <= math.hypot(float(framework), max(map(float, devices)))

    return sum(map(is_inside, steps)) / len(steps)


def with_rows(table: str, values: Values) -> str:
    """Gives the text of the constants' table, with `values` in place of all the rows that have their names."""
    names = {name for _, name in values}
    kept = [line for line in table.splitlines() if line.partition(",")[2].partition(",")[0] not in names]
    rows = sorted(values.items(), key=lambda row: row[0][1])
    added = [f"{owner},{name},{value},,,the errors on sources left out of the fit" for (owner, name), value in rows]
    return "\n".join([*kept, *added, ""])
