"""Refits the constants to scenarios/measured, and rewrites their table and the figures of the accuracy page."""

import argparse
import csv
import math
import re
import statistics
from pathlib import Path

import matplotlib
from fit import Fitter
from matplotlib.figure import Figure
from program import Comparison, Program, Values

ROOT = Path(__file__).resolve().parents[2]
VALUES = ROOT / "models/data/constant_values.csv"
LEFT_OUT_VALUES = ROOT / "tests/data/left_out_constants.csv"
PAGE = ROOT / "docs/accuracy.md"
DIGITS = 3
SUITES = {
    "training_step": "training step",
    "generation": "generation",
    "rl_step": "whole RL step",
    "rl_rpc": "one RPC of an RL step",
    "allocated_memory": "allocated memory",
    "reserved_memory": "reserved memory",
}


def write_constants(values: Values) -> None:
    table = VALUES.read_text()
    for (owner, name), value in values.items():
        table = re.sub(rf"(?m)^{owner},{name},[^,]*", f"{owner},{name},{value}", table)
    VALUES.write_text(table)


def write_left_out_constants(fits: dict[str, Values]) -> None:
    """A test predicts each source from its column, which checks the page without fitting again."""
    with LEFT_OUT_VALUES.open("w") as file:
        file.write(
            "# `./dev refit` writes this. Each column holds the constants as fitted without that source's runs.\n"
        )
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["owner", "name", *fits])
        table.writerows([*key, *(values[key] for values in fits.values())] for key in next(iter(fits.values())))


def median_and_p90(comparisons: list[Comparison], suite: str) -> str:
    sizes = sorted(abs(one.error) for one in comparisons if one.suite == suite)
    return f"{statistics.median(sizes):.1%} | {sizes[math.ceil(0.9 * len(sizes)) - 1]:.1%}"


def error_table(fitted: list[Comparison], held_out: list[Comparison]) -> str:
    lines = [
        "| | figures | sources | median | 90th percentile | median, source left out | 90th, source left out |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for suite, title in SUITES.items():
        members = [one for one in fitted if one.suite == suite]
        counts = f"{len(members)} | {len({one.publisher for one in members})}"
        lines.append(f"| {title} | {counts} | {median_and_p90(fitted, suite)} | {median_and_p90(held_out, suite)} |")
    return "\n".join(lines)


def replace_section(name: str, text: str) -> None:
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, rest = PAGE.read_text().split(start)
    PAGE.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}")


def plot(fitted: list[Comparison], held_out: list[Comparison]) -> None:
    figure = Figure(figsize=(10, 6.6), layout="constrained")
    for index, (suite, title) in enumerate(SUITES.items()):
        axes = figure.add_subplot(2, 3, index + 1, xscale="log", yscale="log", title=title)
        for comparisons, label, edge, face in (
            (held_out, "its source left out of the fit", "#d95f02", "none"),
            (fitted, "built-in constants", "none", "#1b6ca8"),
        ):
            members = [one for one in comparisons if one.suite == suite]
            measured = [one.measured for one in members]
            axes.scatter(measured, [one.predicted for one in members], 18, label=label, ec=edge, fc=face, lw=0.7)
        ends = [min(measured) / 1.6, max(measured) * 1.6]
        band = [[end * factor for end in ends] for factor in (0.8, 1.2)]
        axes.fill_between(ends, *band, color="0.9", zorder=0, label="within 20%")
        unit = "GiB" if suite.endswith("memory") else "s"
        axes.set(xlim=ends, ylim=ends, xlabel=f"measured, {unit}", ylabel=f"predicted, {unit}")
    figure.legend(*axes.get_legend_handles_labels(), loc="lower right", bbox_to_anchor=(0.33, 0.59), fontsize=7)
    with matplotlib.rc_context({"svg.hashsalt": "sim", "svg.fonttype": "none"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


def publish(program: Program, cases: list[Path], values: Values, left_out: dict[str, Values]) -> None:
    fitted = program.compare(cases, values)
    held_out = [
        one
        for source, without in left_out.items()
        for one in program.compare(cases, without)
        if one.publisher == source
    ]
    write_constants(values)
    write_left_out_constants(left_out)
    table = error_table(fitted, held_out)
    replace_section("errors", table)
    plot(fitted, held_out)
    print(f"{len(values)} constants were fitted.\n{table}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", type=Path, help="the built program")
    program = Program(parser.parse_args().sim, VALUES)
    cases = sorted((ROOT / "scenarios/measured").glob("*.json"))
    fitter = Fitter(program, cases)
    point, jacobian = fitter.fit()
    left_out = {source: fitter.values(x, DIGITS) for source, x in fitter.fit_without_each_publisher(jacobian).items()}
    publish(program, cases, fitter.values(point, DIGITS), left_out)


if __name__ == "__main__":
    main()
