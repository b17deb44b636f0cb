"""A function for each command of the program. None prints, and none writes a file that it is not given."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sim import _core
from sim._calls import call
from sim._inputs import (
    Grid,
    Overrides,
    Path,
    Source,
    assignments_of,
    flags_of,
    paths_of,
    scenario_of,
    source_of,
    texts_of,
    variables_of,
)
from sim.errors import InvalidInput
from sim.results import (
    AnalyzeResult,
    CalibrateResult,
    CheckResult,
    CompareResult,
    FitResult,
    MemoryResult,
    RunResult,
    SearchResult,
    SweepResult,
    ValidateResult,
)
from sim.strategy import Strategy

Objective = Literal["time", "gpu-hours", "cost"]


@dataclass(frozen=True, kw_only=True)
class SearchMethod:
    """How a sweep searches each point. The members are the arguments of `search`."""

    strategy: str | Strategy | None = None
    plugins: Path | Iterable[Path] = ()
    budget: float | None = None
    evaluations: int | None = None
    seed: int = 0
    keep: Iterable[str] = ()
    objective: Objective = "time"
    headroom: float | None = None


def _core_method(method: SearchMethod) -> _core.SearchMethod:
    strategy = method.strategy
    name, function = (getattr(strategy, "__name__", "python"), strategy) if callable(strategy) else (strategy, None)
    limits = (method.budget, method.evaluations, method.seed)
    return _core.SearchMethod(
        name, function, paths_of(method.plugins), *limits, texts_of(method.keep), method.objective, method.headroom
    )


def run(scenario: Source, overrides: Overrides = (), *, trace: Path | None = None) -> RunResult:
    """Replays a scenario. A plan that does not fit is no error: see `["fits"]`."""
    return RunResult(*call(lambda monitor: _core.run(monitor, scenario_of(scenario, overrides), trace)))


def check(scenario: Source, overrides: Overrides = ()) -> CheckResult:
    """Validates a scenario, which need not have a placement."""
    (text, resolved), messages = call(lambda monitor: _core.check(monitor, scenario_of(scenario, overrides)))
    result = CheckResult(text, messages)
    result.resolved = json.loads(resolved)
    return result


def memory(scenario: Source, overrides: Overrides = (), *, rpc: str | None = None) -> MemoryResult:
    """Counts parameters and activations module by module, for each pipeline stage."""
    return MemoryResult(*call(lambda monitor: _core.memory(monitor, scenario_of(scenario, overrides), rpc)))


def fit(scenario: Source, overrides: Overrides = (), *, output: Path | None = None) -> FitResult:
    """Finds the cheapest changes that make a plan fit, or that use its spare room."""
    return FitResult(*call(lambda monitor: _core.fit(monitor, scenario_of(scenario, overrides), output)))


def search(
    scenario: Source,
    overrides: Overrides = (),
    *,
    strategy: str | Strategy | None = None,
    plugins: Path | Iterable[Path] = (),
    budget: float | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    keep: Iterable[str] = (),
    objective: Objective = "time",
    headroom: float | None = None,
    top: int = 1,
    threads: int | None = None,
    output: Path | None = None,
) -> SearchResult:
    """Finds the best placement. `budget` is in seconds, and `headroom` a share of a device, such as 0.05."""
    method = _core_method(
        SearchMethod(
            strategy=strategy,
            plugins=plugins,
            budget=budget,
            evaluations=evaluations,
            seed=seed,
            keep=keep,
            objective=objective,
            headroom=headroom,
        )
    )
    job = scenario_of(scenario, overrides)
    (text, best), messages = call(lambda monitor: _core.search(monitor, job, method, top, threads, output))
    result = SearchResult(text, messages)
    result.scenario = best
    return result


def sweep(
    scenario: Source,
    vary: Grid,
    overrides: Overrides = (),
    *,
    search: SearchMethod | bool = False,
    threads: int | None = None,
    output: Path | None = None,
) -> SweepResult:
    """Replays or searches every point of a grid. With an `output`, an interrupted sweep resumes."""
    method = _core_method(SearchMethod() if search is True else search) if search is not False else None
    job = scenario_of(scenario, overrides)
    return SweepResult(*call(lambda monitor: _core.sweep(monitor, job, flags_of(vary), method, threads, output)))


def compare(*inputs: Source, overrides: Overrides = ()) -> CompareResult:
    """Puts scenarios and traces side by side."""
    sources = [source_of(one) for one in inputs]
    return CompareResult(*call(lambda monitor: _core.compare(monitor, sources, assignments_of(overrides))))


def analyze(trace: Path) -> AnalyzeResult:
    """Finds a trace's critical path, its idle time, and what holds memory at the peak."""
    return AnalyzeResult(*call(lambda _: _core.analyze(_core.Input.file(trace))))


def report(trace_or_sweep: Path, *, output: Path | None = None) -> str:
    """Gives one HTML page that needs no other file."""
    return call(lambda _: _core.report(_core.Input.file(trace_or_sweep), output))[0]


def import_job(
    launch: Source,
    overrides: Overrides = (),
    *,
    framework: str | None = None,
    arguments: Iterable[str] = (),
    env: Mapping[str, object] | None = None,
    output: Path | None = None,
) -> str:
    """Gives the YAML of a scenario for a launch script, a config or a log. Nothing in it is executed."""
    given = (source_of(launch), texts_of(arguments), variables_of(env), assignments_of(overrides))
    return call(lambda monitor: _core.import_job(monitor, framework or "", *given, output))[0]


def export(
    scenario: Source,
    to: str,
    overrides: Overrides = (),
    *,
    against: Source | None = None,
    env: Mapping[str, object] | None = None,
    output: Path | None = None,
) -> str:
    """Gives a script that launches the plan under a framework, or the overrides to add to the launch `against`."""
    if env and against is None:
        raise InvalidInput("env goes only with against")
    job, launch = scenario_of(scenario, overrides), None if against is None else source_of(against)
    return call(lambda monitor: _core.export_plan(monitor, job, to, output, launch, variables_of(env)))[0]


def export_perfetto(trace: Path, *, output: Path | None = None) -> str:
    """Gives a trace as Chrome trace JSON."""
    return call(lambda _: _core.export_perfetto(_core.Input.file(trace), output))[0]


def export_csv(trace: Path, *, output: Path | None = None) -> dict[str, str]:
    """Gives the text of each of a trace's tables, by its file's name. `output` is a folder."""
    return {name: text for name, text, _ in call(lambda _: _core.export_csv(_core.Input.file(trace), output))[0]}


def calibrate(
    scenario: Source | None = None,
    overrides: Overrides = (),
    *,
    log: Path | None = None,
    cases: Path | None = None,
    until: int | None = None,
    env: Mapping[str, object] | None = None,
    output: Path | None = None,
) -> CalibrateResult:
    """Fits a scenario to a job's `log`, or to measured `cases`. Without a scenario, it is imported from the log."""
    measured = log if log is not None else cases
    if measured is None or (log is not None and cases is not None):
        raise InvalidInput("expected one of log and cases")
    if until is not None and log is None:
        raise InvalidInput("until goes only with log")
    if scenario is None and log is None:
        raise InvalidInput("cases need a scenario")
    if scenario is not None and env:
        raise InvalidInput("env goes only with a log that is imported, so without a scenario")
    source = source_of(measured)

    def fit_it(monitor: _core.Call) -> tuple[str, str]:
        if scenario is None:
            return _core.calibrate_log(monitor, source, until, variables_of(env), assignments_of(overrides), output)
        return _core.calibrate(monitor, scenario_of(scenario, overrides), source, log is not None, until, output)

    (text, calibrated), messages = call(fit_it)
    result = CalibrateResult(text, messages)
    result.scenario = calibrated
    return result


def validate(*cases: Path, overrides: Overrides = (), constants: Path | None = None) -> ValidateResult:
    """Sets predictions against measured runs and kernels."""
    sources, values = [source_of(one) for one in cases], None if constants is None else source_of(constants)
    return ValidateResult(*call(lambda monitor: _core.validate(monitor, sources, assignments_of(overrides), values)))


def init(algorithm: str, *, output: Path | None = None) -> str:
    """Gives a commented scenario to start from."""
    return _core.init(algorithm, output)


def built_in(
    topic: Literal["devices", "models", "algorithms", "strategies", "keys", "constants"],
    *,
    plugins: Path | Iterable[Path] = (),
) -> list[dict[str, Any]]:
    """Gives what `sim list` does."""
    return list(json.loads(_core.built_in(topic, paths_of(plugins))))


def schema() -> dict[str, Any]:
    """Gives a JSON Schema of scenarios."""
    return dict(json.loads(_core.schema()))
