"""What the commands return. Each is the dict that `--json` prints, and docs/commands.md has its fields."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from sim._display import Display, Table, figure

if TYPE_CHECKING:
    import pandas


def _named(by_name: Mapping[str, Mapping[str, Any]], heading: str) -> list[dict[str, Any]]:
    return [{heading: name, **fields} for name, fields in by_name.items()]


def _room(headroom: float) -> str:
    return f"{figure('_bytes', abs(headroom))} {'to spare' if headroom >= 0 else 'over'}"


class Result(dict[str, Any]):
    """`messages` holds what the program would note on standard error, warnings aside."""

    def __init__(self, text: str, messages: Iterable[str] = ()) -> None:
        super().__init__(json.loads(text))
        self.messages = list(messages)

    def _describe(self) -> Display:
        raise NotImplementedError

    def _display(self) -> Display:
        lines, table = self._describe()
        caveats = [f"Caveat: {caveat}" for caveat in self.get("caveats", ())]
        return Display([*lines, *caveats, *self.messages], table)

    def _step_lines(self) -> list[str]:
        low, high = self["step_range_s"]
        likely = f"; four times in five, {figure('_s', low)} to {figure('_s', high)}" if low < high else ""
        lines = [f"A step takes {figure('_s', self['step_s'])}{likely}"]
        labels = {"cost_per_step": "A step costs", "total_time_s": "The run takes", "total_cost": "The run costs"}
        return lines + [f"{label} {figure(key, self[key])}" for key, label in labels.items() if self.get(key)]

    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        """Without this, IPython would print a dict."""
        printer.text(repr(self))


class RunResult(Result):
    def _describe(self) -> Display:
        doubt = ", but too close to call" if self["too_close_to_call"] else ""
        if self["fits"]:
            verdict = [f"Fits{doubt}: {_room(self['headroom_bytes'])}"]
        else:
            verdict = [f"Does not fit{doubt}: {problem['message']}" for problem in self["problems"]]
        risk = self["overflow_chance"] or 0
        risks = [f"Chance of running out of memory in 1,000 steps: {risk:.1%}"] if risk >= 0.001 else []
        table = Table.of(_named(self["rpcs"], "rpcs"), "rpcs", "time_s", "sync_s", "mfu")
        return Display([*verdict, *self._step_lines(), *risks, *self["notes"]], table)


class CheckResult(Result):
    resolved: dict[str, Any]
    """The scenario with every default filled in."""

    def _describe(self) -> Display:
        return Display(["Valid" if self["placed"] else "Valid, but every RPC needs a placement to run"], Table([], []))


class MemoryResult(Result):
    def _describe(self) -> Display:
        stages = [{"rpcs": name, **stage} for name, rpc in self["rpcs"].items() for stage in rpc["stages"]]
        table = Table.of(stages, "rpcs", "devices", "total_bytes", "capacity_bytes", "peak_in")
        return Display(["Fits" if self["fits"] else "Does not fit"], table)


class FitResult(Result):
    """The `set` of a change is a list of overrides."""

    def _describe(self) -> Display:
        lines = [f"{'Fits' if self['fits'] else 'Does not fit'}: {_room(self['headroom_bytes'])}", *self._step_lines()]
        if self["made_legal_by"]:
            lines.insert(0, f"The layout is illegal. These figures are for {' '.join(self['made_legal_by'])}")
        if self["nodes_needed"]:
            lines.append(f"No change fits this cluster, but one fits on {self['nodes_needed']} nodes")
        changes = self["changes"] or [change for change in [self["on_more_nodes"]] if change]
        return Display(lines, Table.of(changes, "step_s", "headroom_bytes", "set"))


class SearchResult(Result):
    scenario: str | None
    """The YAML of the scenario with the best plan, if one was found."""

    def _describe(self) -> Display:
        if self["placement"] is None:
            verdict = "No plan fits" if self["status"] == "infeasible" else "No plan that fits was found in time"
            return Display([verdict, *(self["nearest"] or {}).get("problems", [])[:1]], Table([], []))
        keys = ("mesh", "backend", "dp", "tp", "pp", "cp", "micro_batch", "micro_tokens", "recompute", "offload")
        answer = f"Best plan ({self['status']}): {self['nodes']} nodes, with {_room(self['headroom_bytes'])}"
        return Display(
            [answer, *self._step_lines()], Table.of(_named(self["placement"], "placement"), "placement", *keys)
        )


class SweepResult(Result):
    def _records(self) -> list[dict[str, Any]]:
        """A varied path comes first, and wins over a result of the same name."""
        return [
            point["values"] | {key: value for key, value in point.items() if key not in ("values", *point["values"])}
            for point in self["points"]
        ]

    def frame(self) -> "pandas.DataFrame":
        """Gives a row for each point, with the columns of the sweep's file. It needs pandas."""
        import pandas

        return pandas.DataFrame(self._records())

    def _describe(self) -> Display:
        points = self["points"]
        keys = ("step_s", "gpu_hours_per_step", "cost_per_step", "total_time_s", "total_cost", "headroom_bytes")
        table = Table.of(self._records(), *points[0]["values"], "fits", *keys, "pareto")
        return Display([f"{sum(point['fits'] for point in points):,} of {len(points):,} points fit"], table)


class CompareResult(Result):
    def _describe(self) -> Display:
        inputs = self["inputs"]
        fields = {key: [one[key] for one in inputs] for key in ("fits", "too_small_to_trust")}
        fields |= self["figures"] | self["differences"]
        rows = [[key, *(figure(key, value) for value in values)] for key, values in fields.items()]
        answer = f"{sum(one['fits'] for one in inputs)} of {len(inputs)} fit"
        return Display([answer], Table(["", *(one["name"] for one in inputs)], rows))


class AnalyzeResult(Result):
    def _describe(self) -> Display:
        return Display([self["bottleneck"]], Table.of(self["tasks"], "name", "critical_share", "median_slack_s"))


class CalibrateResult(Result):
    scenario: str
    """The YAML of the calibrated scenario."""

    def _describe(self) -> Display:
        table = Table.of(_named(self["phases"], "phases"), "phases", "measured_s", "before_s", "after_s")
        return Display(self._step_lines(), table)


class ValidateResult(Result):
    def _describe(self) -> Display:
        table = Table.of(_named(self["suites"], "suites"), "suites", "count", "median_error", "p90_error")
        return Display([f"{len(self['comparisons']):,} comparisons"], table)
