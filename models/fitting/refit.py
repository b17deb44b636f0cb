"""Refits the constants to scenarios/measured layer by layer, and rewrites their table and the accuracy page."""

import argparse
import csv
import re
import sys
from pathlib import Path

import page
import ranges
from evidence import Evidence, cases_in, evidence_of
from layers import Figure, Fits, predict
from program import LAYERS, Program, Values, read_table

ROOT = Path(__file__).resolve().parents[2]
MEASURED = ROOT / "scenarios/measured"
VALUES = ROOT / "models/data/constant_values.csv"
PAGE = ROOT / "docs/accuracy.md"


def left_out_file(layer: str) -> Path:
    return ROOT / f"tests/data/left_out/{layer}.csv"


def write_constants(values: Values) -> None:
    table = VALUES.read_text()
    for (owner, name), value in values.items():
        table = re.sub(rf"(?m)(?<=^{re.escape(owner)},{name},)[^,]*", value, table)
    VALUES.write_text(table)


def write_left_out(program: Program, layer: str, fits: Fits) -> None:
    """A test predicts each part from its column, which checks the page without fitting again."""
    keys = [constant.key for constant in program.constants_of(layer)]
    columns = {part: values for part, values in sorted(fits.left_out.items()) if keys[0] in values}
    with left_out_file(layer).open("w") as file:
        file.write("# `./dev refit` writes this. Each column holds the constants as fitted without what it names.\n")
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["owner", "name", *columns])
        table.writerows([*key, *(values[key] for values in columns.values())] for key in keys)


def saved_fits(program: Program, layers: tuple[str, ...]) -> Fits:
    fits = Fits()
    for layer in layers:
        rows = {(row.pop("owner"), row.pop("name")): row for row in read_table(left_out_file(layer))}
        if rows.keys() != {constant.key for constant in program.constants_of(layer)}:
            raise ValueError(f"the {layer} layer has other constants than when it was fitted; refit it")
        for key, row in rows.items():
            fits.whole[key] = program.values[key]
            for part, value in row.items():
                fits.left_out.setdefault(part, {})[key] = value
    return fits


def check_frozen(program: Program, evidence: dict[str, Evidence], fits: Fits) -> None:
    """The figures of a layer must be the same whatever the later layers' constants are."""
    for index, layer in enumerate(LAYERS[:-1]):
        later = {one.key: one.text(one.prior, 6) for one in program.constants if one.layer in LAYERS[index + 1 :]}
        if evidence[layer].compare(fits.whole | later) != evidence[layer].compare(fits.whole):
            sys.exit(f"A later layer's constant moves the figures of the {layer} layer. Nothing was written.")


def write_ranges(figures: list[Figure]) -> None:
    cases = {case["id"]: case for case in cases_in(MEASURED)}
    family_of = {row["name"]: row["family"] for row in read_table(ROOT / "topology/data/devices.csv")}
    steps = [
        ranges.step_of(cases[one.fitted.id], one.part, one.left_out.predicted, family_of)
        for suite in ("training_step", "generation", "rl_step")
        for one in page.of_suite(figures, suite)
    ]
    values = ranges.range_constants(steps)
    VALUES.write_text(ranges.with_rows(VALUES.read_text(), values))
    inside = ranges.share_inside([step for step in steps if step.framework != ranges.BARE], values)
    text = f"With their sources left out, {inside:.0%} of the steps under a framework lie in their ranges."
    page.replace_section(PAGE, "ranges", text)
    print(text)


def print_errors(figures: list[Figure]) -> None:
    print("layer | suite | figures | left out: median | 90th | fitted: median | 90th")
    for layer, suite in dict.fromkeys((one.layer, one.fitted.suite) for one in figures):
        members = [one for one in page.of_suite(figures, suite) if one.layer == layer]
        print(f"{layer} | {suite} | {len(members)} | {page.error_cells(members)}")


def write_figures(figures: list[Figure], path: Path) -> None:
    with path.open("w") as file:
        table = csv.writer(file)
        table.writerow(["layer", "suite", "part", "id", "measured", "fitted", "left_out"])
        for one in figures:
            times = one.fitted.measured, one.fitted.predicted, one.left_out.predicted
            table.writerow([one.layer, one.fitted.suite, one.part, one.fitted.id, *times])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", type=Path, help="the built program")
    parser.add_argument("--layer", choices=LAYERS, default=LAYERS[0], help="keep the layers before this one")
    parser.add_argument("--figures", type=Path, help="write every figure and its two predictions to this CSV")
    arguments = parser.parse_args()
    program = Program(arguments.sim, VALUES)
    first = LAYERS.index(arguments.layer)
    evidence = {layer: evidence_of(layer, program, MEASURED) for layer in LAYERS}
    fits = saved_fits(program, LAYERS[:first])
    for layer in LAYERS[first:]:
        constants = program.constants_of(layer)
        print(f"Fitting the {len(constants)} constants of the {layer} layer.", flush=True)
        for constant in fits.add_layer(constants, evidence[layer]):
            print(f"  no figure depends on {constant.owner},{constant.name}")
        for constant in constants:
            if constant.is_near_a_bound(value := fits.whole[constant.key]):
                print(f"  {constant.owner},{constant.name} is {value}, on or near a bound")

    figures = [figure for layer in LAYERS for figure in predict(layer, evidence[layer], fits)]
    check_frozen(program, evidence, fits)
    write_constants(fits.whole)
    for layer in LAYERS[first:]:
        write_left_out(program, layer, fits)
    page.replace_section(PAGE, "errors", page.run_table(figures))
    page.replace_section(PAGE, "kernel errors", page.kernel_tables(figures))
    page.plot(figures, PAGE.with_suffix(".svg"))
    print_errors(figures)
    write_ranges(figures)
    if arguments.figures:
        write_figures(figures, arguments.figures)


if __name__ == "__main__":
    main()
