"""`sim analyze`, `sim compare`, `sim export`, and the example script."""

import csv
import json
import subprocess
import sys
from collections import defaultdict

import h5py
import pytest

ODD_NAMES = ["</script><b>", "=1+1", 'a,"b"\x1b[31m']
ODD = {
    "cluster": {"device": "h20"},
    "models": {"m": {}},
    "workload": {"iterations": 3},
    "rpcs": {name: {"type": "infer", "model": "m"} for name in ODD_NAMES},
    "placement": {name: {"mesh": "all", "cost": {"time": "1s", "active": "1GiB"}} for name in ODD_NAMES},
}


@pytest.fixture
def trace(sim):
    sim("run", sim.example("given-costs"), "--trace", "t.h5")
    return sim.folder / "t.h5"


def test_analysis_of_a_pipeline_worked_by_hand(sim, trace):
    """Generation (40 s) and the sync (2 s) take turns on one pool, while the other grades (3 s) and trains (25 s).

    The last sync but one hides behind the last grading.
    """
    found = sim.json("analyze", trace)
    assert found["critical_path_s"] == found["makespan_s"] == 8 * 40 + 7 * 2 + 3 + 25
    tasks = {task["name"]: task for task in found["tasks"]}
    assert tasks["generate"]["critical_s"] == 320
    assert (tasks["generate"]["median_slack_s"], tasks["train"]["median_slack_s"]) == (0, 42 - 3 - 25)
    trainers = found["groups"][1]
    assert trainers["busy_s"] == 8 * 27
    assert (trainers["idle"][0]["before"], trainers["idle"][0]["waited_for"]) == ("sync generate", "generate")
    assert trainers["holders"][0] == {"rpc": "train", "kind": "given_static", "bytes": 30 * 2**30}
    assert sim("analyze", trace).stdout.splitlines()[-1].startswith("The bottleneck is generate, with 88%")


def set_cell(table, column, value):
    def change(file):
        rows = file[table][:]
        rows[column][-1] = value
        file[table][...] = rows

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.create("version", 2), "newer version 2"),
        (lambda file: file.attrs.create("format", "other"), "is not a trace"),
        (lambda file: file.pop("edges"), "no dataset /edges"),
        (lambda file: file["memory"].resize((10**12,)), "more rows than the file can hold"),
        (set_cell("instances", "rpc", 99), "rpc 99, which points outside /names/rpcs"),
        (set_cell("instances", "mesh", 99), "points outside /meshes"),
        (set_cell("instances", "waited_for", 31), "points outside the earlier rows"),
        (set_cell("instances", "end_ns", -1), "out of order"),
        (set_cell("edges", "target", 10**6), "points outside /instances"),
        (set_cell("meshes", "last_device", 16), "points outside /devices"),
        (set_cell("devices", "group", 7), "points outside"),
        (set_cell("memory", "group", -1), "points outside"),
        (set_cell("memory", "delta_bytes", 5), "does not follow"),
    ],
)
def test_a_damaged_trace_is_refused(sim, trace, change, message):
    with h5py.File(trace, "r+") as file:
        change(file)
    for command in (["analyze"], ["report"], ["export", "--to", "csv"], ["compare", trace]):
        assert message in sim(*command, trace, code=2).stderr


def test_other_files_are_refused(sim, trace):
    assert "is not a trace" in sim("analyze", sim.example("dpo-8b"), code=2).stderr
    assert "is not a trace" in sim("report", sim.example("dpo-8b"), code=2).stderr
    for size in (20, 5000):
        (sim.folder / "cut.h5").write_bytes(trace.read_bytes()[:size])
        assert "is cut short" in sim("analyze", "cut.h5", code=2).stderr


def test_a_scenario_and_its_trace_compare_equal(sim, trace):
    same = sim.json("compare", sim.example("given-costs"), trace)
    assert same["differences"] == {}
    assert all(a == b for a, b in same["figures"].values())


def test_compare_names_what_differs(sim):
    sim("run", sim.example("grpo-7b"), sets=["models.ref=llama-3.1-8b", "cluster.nodes=4"])
    both = sim.json("compare", sim.example("grpo-7b"), "grpo-7b.h5")
    assert both["differences"]["cluster.nodes"] == ["2", "4"]
    assert [path for path in both["differences"] if path.startswith("models")] == ["models.ref"]
    before, after = both["figures"]["step_s"]
    assert before == sim.result(sim.example("grpo-7b"))["step_s"]
    assert f"({after / before - 1:+.1%})" in sim("compare", sim.example("grpo-7b"), "grpo-7b.h5").stdout


@pytest.mark.parametrize("name", ["given-costs", "ppo-8b"])
def test_the_perfetto_export_keeps_the_formats_rules(sim, name):
    result = sim.json("run", sim.example(name), "--trace", "t.h5")
    by_phase = defaultdict(list)
    for event in json.loads(sim("export", "t.h5", "--to", "perfetto").stdout)["traceEvents"]:
        by_phase[event["ph"]].append(event)
    tracks = defaultdict(list)
    for event in by_phase["X"]:
        tracks[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    assert set(tracks) == {(event["pid"], event["tid"]) for event in by_phase["M"]}
    for spans in tracks.values():
        assert all(a[1] <= b[0] + 1e-3 for a, b in zip(spans, spans[1:], strict=False))
    assert max(spans[-1][1] for spans in tracks.values()) == pytest.approx(1e6 * result["makespan_s"])
    assert by_phase["s"]
    for start, finish in zip(by_phase["s"], by_phase["f"], strict=True):
        assert start["id"] == finish["id"]
        assert start["ts"] < finish["ts"]
        for end in (start, finish):
            assert any(a < end["ts"] < b for a, b in tracks[end["pid"], end["tid"]])
    for number, group in enumerate(result["groups"], 1):
        assert max(sum(e["args"].values()) for e in by_phase["C"] if e["pid"] == number) == group["peak_bytes"]


def test_names_stay_text(sim):
    sim("run", "-", scenario=ODD)
    sim("export", "stdin.h5", "--to", "csv")
    with (sim.folder / "stdin-csv/instances.csv").open(newline="") as file:
        assert [row["rpc"] for row in csv.DictReader(file)][:3] == [ODD_NAMES[0], "'=1+1", ODD_NAMES[2]]
    events = json.loads(sim("export", "stdin.h5", "--to", "perfetto").stdout)["traceEvents"]
    assert {event["name"] for event in events if event["ph"] == "X"} == set(ODD_NAMES)
    assert [task["name"] for task in sim.json("analyze", "stdin.h5")["tasks"]] == ODD_NAMES
    assert "\x1b" not in sim("analyze", "stdin.h5").stdout + sim("compare", "stdin.h5", "stdin.h5").stdout


def test_the_example_script_plots_a_trace(sim, trace):
    subprocess.run(
        [sys.executable, sim.root / "analysis/examples/plot_trace.py", trace, sim.folder / "a.svg"], check=True
    )
    assert "train (train)" in (sim.folder / "a.svg").read_text()
