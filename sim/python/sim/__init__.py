"""Simulates RL post-training of LLMs on GPU clusters: will it fit, how long is a step, and what is the best placement?

result = sim.run("job.yaml", {"cluster.nodes": 4})
result["fits"], result["step_s"]
"""

from sim import _core, strategy
from sim._inputs import Grid, Overrides, Source
from sim.commands import (
    SearchMethod,
    analyze,
    built_in,
    calibrate,
    check,
    compare,
    export,
    export_csv,
    export_perfetto,
    fit,
    import_job,
    init,
    memory,
    report,
    run,
    schema,
    search,
    sweep,
    validate,
)
from sim.errors import Error, InvalidInput, SimWarning, WriteError
from sim.frames import load_sweep, load_trace
from sim.results import Result

__version__ = _core.version
__all__ = [
    "Error", "Grid", "InvalidInput", "Overrides", "Result", "SearchMethod", "SimWarning", "Source", "WriteError",
    "analyze", "built_in", "calibrate", "check", "compare", "export", "export_csv", "export_perfetto", "fit",
    "import_job", "init", "load_sweep", "load_trace", "memory", "report", "run", "schema", "search", "strategy",
    "sweep", "validate",
]  # fmt: skip
