"""Makes the tables and the plot of the accuracy page."""

import math
import statistics
from pathlib import Path

from layers import Figure

KERNEL_SUITES = {"matmul": "matmul", "attention": "attention", "moe": "MoE", "collective": "collectives"}
SUITES = {
    "training_step": "training step",
    "generation": "generation",
    "rl_step": "whole RL step",
    "rl_rpc": "one RPC of an RL step",
    "allocated_memory": "allocated memory",
    "reserved_memory": "reserved memory",
}


def median_and_p90(errors: list[float]) -> tuple[float, float]:
    sizes = sorted(abs(error) for error in errors)
    return statistics.median(sizes), sizes[math.ceil(0.9 * len(sizes)) - 1]


def of_suite(figures: list[Figure], suite: str) -> list[Figure]:
    return [one for one in figures if one.fitted.suite == suite]


def error_cells(figures: list[Figure]) -> str:
    left_out = median_and_p90([one.left_out.error for one in figures])
    fitted = median_and_p90([one.fitted.error for one in figures])
    return " | ".join(f"{error:.1%}" for error in (*left_out, *fitted))


def run_table(figures: list[Figure]) -> str:
    lines = [
        "| | median, source left out | 90th, source left out | median, fitted | 90th, fitted "
        "| figures | sources | layer |",
        "|---|--:|--:|--:|--:|--:|--:|---|",
    ]
    for suite, title in SUITES.items():
        members = of_suite(figures, suite)
        sources, layers = {one.part for one in members}, ", ".join(sorted({one.layer for one in members}))
        lines.append(f"| {title} | {error_cells(members)} | {len(members)} | {len(sources)} | {layers} |")
    return "\n".join(lines)


def kernel_tables(figures: list[Figure]) -> str:
    lines = [
        "| | median, rows left out | 90th, rows left out | median, fitted | 90th, fitted | rows |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    by_device: dict[str, dict[str, list[float]]] = {}
    for suite, title in KERNEL_SUITES.items():
        members = of_suite(figures, suite)
        lines.append(f"| {title} | {error_cells(members)} | {len(members)} |")
        for one in members:
            by_device.setdefault(one.fitted.id.split()[0], {}).setdefault(suite, []).append(one.left_out.error)
    lines += ["", f"| median / 90th, rows left out | {' | '.join(KERNEL_SUITES.values())} |", "|---|--:|--:|--:|--:|"]
    for device, errors in sorted(by_device.items()):
        cells = ["{:.0%} / {:.0%}".format(*median_and_p90(errors[s])) if s in errors else "" for s in KERNEL_SUITES]
        lines.append(f"| `{device}` | {' | '.join(cells)} |")
    return "\n".join(lines)


def replace_section(page: Path, name: str, text: str) -> None:
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}")


def plot(figures: list[Figure], path: Path) -> None:
    # The tests use the tables above, and need not have matplotlib.
    import matplotlib.figure

    canvas = matplotlib.figure.Figure(figsize=(10, 6.6), layout="constrained")
    for index, (suite, title) in enumerate(SUITES.items()):
        axes = canvas.add_subplot(2, 3, index + 1, xscale="log", yscale="log", title=title)
        members = of_suite(figures, suite)
        measured = [one.fitted.measured for one in members]
        for predicted, label, edge, face in (
            ([one.left_out.predicted for one in members], "its source left out of the fit", "#d95f02", "none"),
            ([one.fitted.predicted for one in members], "built-in constants", "none", "#1b6ca8"),
        ):
            axes.scatter(measured, predicted, 18, label=label, ec=edge, fc=face, lw=0.7)
        ends = [min(measured) / 1.6, max(measured) * 1.6]
        band = [[end * factor for end in ends] for factor in (0.8, 1.2)]
        axes.fill_between(ends, *band, color="0.9", zorder=0, label="within 20%")
        unit = "GiB" if suite.endswith("memory") else "s"
        axes.set(xlim=ends, ylim=ends, xlabel=f"measured, {unit}", ylabel=f"predicted, {unit}")
    canvas.legend(*axes.get_legend_handles_labels(), loc="lower right", bbox_to_anchor=(0.33, 0.59), fontsize=7)
    with matplotlib.rc_context({"svg.hashsalt": "sim", "svg.fonttype": "none"}):
        canvas.savefig(path, metadata={"Date": None, "Creator": None})
