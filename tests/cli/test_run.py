import json
import os
import pty
import resource
import shlex
import subprocess
from pathlib import Path

import h5py
import pandas as pd
import pytest

EXAMPLES = sorted(path.stem for path in (Path(__file__).parents[2] / "scenarios/examples").glob("*.yaml"))
TABLES = ["instances", "edges", "meshes", "devices", "memory", "time_parts"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_fits_on_one_screen_without_warnings(sim, name):
    done = sim("run", sim.example(name))
    lines = done.stdout.splitlines()
    assert done.stderr == ""
    assert lines[0].startswith("Fits: ")
    assert lines[1].startswith("A step takes ")
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 120
    assert (sim.folder / f"{name}.h5").exists()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_resolved_scenario_runs_to_the_same_result(sim, name):
    expected = sim.result(sim.example(name))
    for form in ([], ["--json"]):
        assert sim.result("-", scenario=sim("check", sim.example(name), "--resolved", *form).stdout) == expected


def test_two_runs_give_the_same_bytes(sim):
    runs = []
    for _ in range(2):
        output = sim("run", sim.example("grpo-7b"), sets=["workload.iterations=500"]).stdout
        runs.append((output, (sim.folder / "grpo-7b.h5").read_bytes()))
    assert runs[0] == runs[1]


@pytest.mark.parametrize("iterations", [1, 500])
def test_outside_tools_open_the_trace(sim, iterations):
    result = sim.json("run", sim.example("grpo-7b"), "--trace", "t.h5", sets=[f"workload.iterations={iterations}"])
    path = sim.folder / "t.h5"
    assert "sim-trace" in subprocess.run(["h5dump", "-A", path], capture_output=True, text=True, check=True).stdout
    with h5py.File(path) as trace:
        assert dict(trace.attrs) == {"format": "sim-trace", "version": 1}
        assert json.loads(trace["result"].asstr()[()]) == result
        assert sim.result("-", scenario=trace["scenario"].asstr()[()]) == result
        assert trace["instances"].compression == ("gzip" if iterations > 1 else None)
    tables = {name: pd.read_hdf(path, name) for name in TABLES}
    assert tables["instances"].end_ns.max() / 1e9 == pytest.approx(result["makespan_s"])
    assert tables["memory"].total_bytes.max() == result["peak_bytes"]
    times = tables["time_parts"].groupby("rpc").time_ns.sum() / 1e9
    assert times.tolist() == pytest.approx([rpc["time_s"] for rpc in result["rpcs"].values()])


def test_a_plan_that_does_not_fit_still_reports_and_its_hint_works(sim):
    sets = ["placement.train.recompute=none"]
    lines = sim("run", sim.example("grpo-7b"), sets=sets, code=3).stdout.splitlines()
    assert lines[0].startswith("Does not fit: ")
    assert (sim.folder / "grpo-7b.h5").exists()
    hint = next(line for line in lines if line.startswith("To make it fit: "))
    flags = shlex.split(hint.removeprefix("To make it fit: ").split(" (")[0])
    assert sim.result(sim.example("grpo-7b"), sets=sets + flags[1::2])["fits"]


def test_a_failed_write_leaves_the_earlier_trace_whole(sim):
    sim("run", sim.example("given-costs"))
    before = (sim.folder / "given-costs.h5").read_bytes()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "cannot write" in sim("run", sim.example("given-costs"), code=1, preexec_fn=fill_the_disk).stderr
    assert [path.read_bytes() for path in sim.folder.iterdir()] == [before]
    assert "No such file" in sim("run", sim.example("given-costs"), "--trace", "missing/t.h5", code=1).stderr


def test_a_trace_can_be_replaced_while_a_reader_has_it_open(sim):
    sim("run", sim.example("given-costs"))
    with h5py.File(sim.folder / "given-costs.h5") as trace:
        sim("run", sim.example("given-costs"), sets=["workload.iterations=1"])
        assert len(trace["instances"][:]) == 32


def test_no_output_overwrites_its_input(sim):
    path = sim.folder / "job.yaml"
    path.write_text(sim.example("grpo-7b").read_text())
    for words in (["run", path, "--trace", "job.yaml"], ["fit", path, "--output", "./job.yaml"]):
        assert "overwrite" in sim(*words, code=2).stderr
    assert path.read_text() == sim.example("grpo-7b").read_text()


def test_colour_goes_only_to_a_terminal(sim):
    command = [sim.program, "run", sim.example("given-costs"), "--no-trace"]
    assert "\033" not in sim(*command[1:]).stdout
    controller, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env={"TERM": "xterm"}, check=True)
    assert b"\033[1;32mFits" in os.read(controller, 4096)


def test_a_name_stays_text(sim):
    name = "é \033[2J </script>"
    scenario = {"cluster": {"device": "h20"}, "models": {}, "rpcs": {name: {"type": "host", "time": "1s"}}}
    assert "\033" not in sim("run", "-", scenario=scenario).stdout
    assert list(sim.result("-", scenario=scenario)["rpcs"]) == [name]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "expected a command"),
        (["rn", "x"], "did you mean 'run'"),
        (["run"], "expected FILE"),
        (["run", "a", "b"], "expected only FILE"),
        (["run", "a", "--jsn"], "did you mean '--json'"),
        (["run", "a", "--no"], "unknown flag"),
        (["run", "a", "--trace"], "--trace"),
        (["run", "a", "--trace", "t", "--no-trace"], "exclude each other"),
        (["run", "missing.yaml"], "missing.yaml"),
        (["list", "model"], "did you mean 'models'"),
    ],
)
def test_wrong_usage_exits_2(sim, words, message):
    done = sim(*words, code=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (["workload.iterations=40000000"], "the limit is"),
        (["workload.iterations=10000000", "placement.train.cost.time=1000h"], "146 years"),
    ],
)
def test_a_replay_past_the_limits_is_refused(sim, sets, message):
    assert message in sim("run", sim.example("given-costs"), sets=sets, code=2).stderr


def test_a_lengths_file_is_found_beside_the_scenario(sim):
    folder = sim.folder / "my jobs é"
    folder.mkdir()
    (folder / "lengths.txt").write_text("1000\n" * 3)
    (folder / "job.yaml").write_text(sim.example("grpo-7b").read_text())
    observed = sim.result(folder / "job.yaml", sets=["workload.response_length={file: lengths.txt}"])
    assert observed == sim.result(folder / "job.yaml", sets=["workload.response_length=1000"])


def test_lists(sim):
    for topic, name in (("devices", "h100-80gb"), ("models", "qwen2.5-7b"), ("algorithms", "grpo")):
        assert name in [row["name"] for row in sim.json("list", topic)]
        assert name in sim("list", topic).stdout
