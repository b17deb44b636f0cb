"""Scenarios with given costs whose every start time and peak has been worked out."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

CASES = json.loads((Path(__file__).parents[1] / "data/replay.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(sim, case):
    expected = case["expected"]
    if "refused" in expected:
        assert expected["refused"] in sim("run", "-", scenario=case["scenario"], code=2).stderr
        return
    result = sim.json("run", "-", "--trace", "t.h5", scenario=case["scenario"], code=3 if expected["problems"] else 0)
    assert result["makespan_s"] == pytest.approx(expected["makespan_ns"] / 1e9, abs=1e-9)
    assert result["step_s"] == pytest.approx(expected["step_ns"] / 1e9, abs=1e-9)
    assert result["host_peak_bytes"] == expected["host_peak_bytes"]
    assert {problem["kind"] for problem in result["problems"]} == set(expected["problems"])
    assert all(sum(group["by_kind"].values()) == group["peak_bytes"] for group in result["groups"])

    with h5py.File(sim.folder / "t.h5") as trace:
        rows = trace["instances"][:]
        columns = [trace["names/rpcs"].asstr()[:][rows["rpc"]], trace["names/kinds"].asstr()[:][rows["kind"]]]
        columns += [rows[name] for name in ("iteration", "ready_ns", "start_ns", "end_ns")]
        assert sorted(np.array(columns, dtype=object).T.tolist()) == expected["instances"]
        assert len(trace["edges"]) == expected["edges"]
        assert trace["devices"]["peak_bytes"].tolist() == expected["device_peak_bytes"]
