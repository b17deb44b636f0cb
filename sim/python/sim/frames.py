"""Saved traces and sweeps as pandas frames. Nothing else needs pandas, so it is imported only when they are read."""

import io
from typing import TYPE_CHECKING

from sim import _core
from sim._calls import call
from sim._inputs import Path
from sim.results import SweepResult

if TYPE_CHECKING:
    import pandas


def load_trace(path: Path) -> "dict[str, pandas.DataFrame]":
    """Gives each table of docs/trace.md, such as "instances", with names in place of their codes."""
    import pandas

    tables, _ = call(lambda _: _core.export_csv(_core.Input.file(path), None))
    # A name such as "1" or "NA" must stay text.
    return {
        name.removesuffix(".csv"): pandas.read_csv(io.StringIO(text), dtype=dict.fromkeys(names, str), na_filter=False)
        for name, text, names in tables
    }


def load_sweep(path: Path) -> "pandas.DataFrame":
    """Gives the points of a sweep's .csv or .h5 file."""
    return SweepResult(*call(lambda _: _core.read_sweep(_core.Input.file(path)))).frame()
