from collections.abc import Callable, Sequence
from os import PathLike
from typing import TypeAlias

from sim.strategy import Candidates, Pick, Score, Variant

_Path: TypeAlias = str | PathLike[str]

version: str

class Input:
    @staticmethod
    def file(path: _Path, /) -> Input: ...
    @staticmethod
    def text(text: str, /) -> Input: ...

class Scenario:
    def __init__(self, source: Input, overrides: list[str], /) -> None: ...

class SearchMethod:
    def __init__(
        self,
        strategy: str | None,
        function: Callable[[Search], object] | None,
        plugins: list[_Path],
        budget: float | None,
        evaluations: int | None,
        seed: int,
        keep: list[str],
        objective: str,
        headroom: float | None,
        /,
    ) -> None: ...

class Call:
    @property
    def warnings(self) -> list[str]: ...
    @property
    def notes(self) -> list[str]: ...
    def interrupt(self) -> None: ...

class Worker:
    """One job's means of work. A pick out of range raises IndexError."""

    def keep_going(self) -> bool:
        """It is false once the job has had its evaluations, or the search must stop."""
    def evaluate(self, plan: Sequence[Pick]) -> Score:
        """Replays a complete plan, and reports it to the search."""
    def evaluate_without_syncs(self, plan: Sequence[Pick], enough: float = ...) -> Score:
        """Scores a plan as if its estimated syncs were free, and does not report it."""
    def bound(self, partial: Sequence[Pick], enough: float = ...) -> float:
        """No completion of the plan that fits costs less. It counts as an evaluation."""
    def is_redundant(self, partial: Sequence[Pick], rpc: int) -> bool:
        """Says whether, by symmetry, each completion has an equally good twin that is not redundant."""
    def cost_to_beat(self) -> float:
        """A plan is kept only if it costs less."""
    def redrawn(self, plan: Sequence[Pick], rpc: int) -> list[Pick]:
        """Gives the plan with a random pick for that RPC, and for those that it leads."""
    def uniform(self) -> float:
        """Draws from 0 up to 1, by the seed, the round and the job alone."""
    def below(self, count: int) -> int:
        """Draws a whole number alike."""

class Search:
    """What a strategy is called with."""

    def rpcs(self) -> list[Candidates]:
        """Gives the RPCs that use devices, in a good order to decide them. Each call makes a copy."""
    def variants(self, rpc: int, pick: Pick) -> list[Variant]:
        """Gives those of the picked layout, the fastest first."""
    def run_round(self, jobs: int, evaluations: int, job: Callable[[int, Worker], object]) -> bool:
        """Calls `job(index, worker)` so many times. It returns false once the search is over."""
    def width(self) -> int:
        """So many jobs keep the threads busy."""
    def progress(self) -> float:
        """Gives the share of the budget that is spent."""
    def best(self) -> list[Pick]:
        """Gives the best plan of the rounds so far. It may be empty."""
    def best_score(self) -> Score: ...
    def lower_bound(self) -> float: ...
    def raise_lower_bound(self, cost: float) -> None:
        """Declares that no plan that fits costs less."""
    def setting(self, rpc: int, pick: Pick, key: str) -> str:
        """Gives the value of a key of `placement`, such as "tp", as a scenario would spell it."""
    def layout_that_goes(self, plan: Sequence[Pick], rpc: int) -> int:
        """Gives a layout for the RPC that the framework allows beside those of the earlier RPCs."""

def run(call: Call, scenario: Scenario, trace: _Path | None, /) -> str: ...
def check(call: Call, scenario: Scenario, /) -> tuple[str, str]: ...
def memory(call: Call, scenario: Scenario, rpc: str | None, /) -> str: ...
def fit(call: Call, scenario: Scenario, output: _Path | None, /) -> str: ...
def search(
    call: Call, scenario: Scenario, method: SearchMethod, top: int, threads: int | None, output: _Path | None, /
) -> tuple[str, str | None]: ...
def sweep(
    call: Call,
    scenario: Scenario,
    vary: list[str],
    method: SearchMethod | None,
    threads: int | None,
    output: _Path | None,
    /,
) -> str: ...
def compare(call: Call, inputs: list[Input], overrides: list[str], /) -> str: ...
def import_job(
    call: Call,
    framework: str,
    source: Input,
    arguments: list[str],
    environment: dict[str, str],
    overrides: list[str],
    output: _Path | None,
    /,
) -> str: ...
def export_plan(
    call: Call,
    scenario: Scenario,
    framework: str,
    output: _Path | None,
    against: Input | None,
    environment: dict[str, str],
    /,
) -> str: ...
def calibrate(
    call: Call, scenario: Scenario, measured: Input, is_log: bool, until: int | None, output: _Path | None, /
) -> tuple[str, str]: ...
def calibrate_log(
    call: Call,
    log: Input,
    until: int | None,
    environment: dict[str, str],
    overrides: list[str],
    output: _Path | None,
    /,
) -> tuple[str, str]: ...
def validate(call: Call, cases: list[Input], overrides: list[str], constants: Input | None, /) -> str: ...
def analyze(trace: Input, /) -> str: ...
def report(source: Input, output: _Path | None, /) -> str: ...
def export_perfetto(trace: Input, output: _Path | None, /) -> str: ...
def export_csv(trace: Input, output: _Path | None, /) -> list[tuple[str, str, list[str]]]: ...
def read_sweep(source: Input, /) -> str: ...
def init(algorithm: str, output: _Path | None, /) -> str: ...
def schema() -> str: ...
def built_in(topic: str, plugins: list[_Path], /) -> str: ...
