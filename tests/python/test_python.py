"""The Python module gives what the program gives."""

import importlib
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import numpy
import pandas
import pytest
import yaml
from conftest import ROOT, Sim

PACKAGE = Path(Sim.program).parents[1] / "python"
sys.path.insert(0, str(PACKAGE))
module = importlib.import_module("sim")

EXAMPLES = ROOT / "scenarios/examples"
JOB, GIVEN = EXAMPLES / "grpo-7b.yaml", EXAMPLES / "given-costs.yaml"
SCRIPT = EXAMPLES / "frameworks/verl-grpo.sh"
SMALL = {"workload.prompts": 32, "cluster.nodes": 1}
SETS = [f"{key}={value}" for key, value in SMALL.items()]
TIMED = ("costing_s", "search_s")


@pytest.fixture(autouse=True)
def _in_the_programs_folder(sim, monkeypatch):
    monkeypatch.chdir(sim.folder)


def python(*words, **options):
    return subprocess.Popen(
        [sys.executable, *words],
        env=os.environ | {"PYTHONPATH": str(PACKAGE)},
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


def untimed(answer):
    return {key: value for key, value in answer.items() if key not in TIMED}


@pytest.mark.parametrize("command", ["run", "check", "memory", "fit"])
def test_a_command_on_a_scenario(sim, command):
    result = getattr(module, command)(JOB, SMALL)
    assert result == sim.json(command, JOB, sets=SETS, code=(0, 3))
    assert repr(result).startswith(("Fits", "Valid", "Does not fit"))
    assert pickle.loads(pickle.dumps(result)) == result


def test_search(sim):
    result = module.search(JOB, SMALL, evaluations=300, seed=3, top=2, keep="generate", headroom=0.1)
    flags = ["--evaluations=300", "--seed=3", "--top=2", "--keep=generate", "--headroom=10%", "--output=best.yaml"]
    assert untimed(result) == untimed(sim.json("search", JOB, *flags, sets=SETS))
    assert result.scenario == Path("best.yaml").read_text()
    assert module.run(result.scenario)["step_s"] == result["step_s"]
    assert repr(result).startswith("Best plan")


@pytest.mark.parametrize("file", ["rows.csv", "rows.h5"])
def test_sweep_and_its_frame(sim, file):
    vary = {
        "rpcs.grade.time": ["1s", "30 s"],
        ("cluster.price", "name"): [(0.5, "NA"), (2, "b")],
        "cluster.nodes": "1..2",
    }
    result = module.sweep(GIVEN, vary, output=file)
    flags = ['rpcs.grade.time=1s,"30 s"', "cluster.price=0.5,2;name=NA,b", "cluster.nodes=1..2"]
    assert result == sim.json("sweep", GIVEN, *(f"--vary={one}" for one in flags))
    frame = module.load_sweep(file)
    pandas.testing.assert_frame_equal(frame, result.frame())
    assert list(frame["name"][:4]) == ["NA", "NA", "b", "b"]
    assert list(frame["fits"]) == [False, True] * 4
    assert "cluster" in frame["reason"][0]
    assert repr(result).startswith("4 of 8 points fit")


def test_a_sweep_that_searches(sim):
    result = module.sweep(JOB, {"workload.prompts": [16]}, SMALL, search=module.SearchMethod(evaluations=50))
    assert result == sim.json("sweep", JOB, "--vary=workload.prompts=16", "--search", "--evaluations=50", sets=SETS)


def test_the_commands_on_a_trace(sim):
    module.run(GIVEN, trace="own.h5")
    sim("run", GIVEN, "--trace", "t.h5")
    assert Path("own.h5").read_bytes() == Path("t.h5").read_bytes()
    analysis, comparison = module.analyze("t.h5"), module.compare("t.h5", JOB)
    assert (analysis, comparison) == (sim.json("analyze", "t.h5"), sim.json("compare", "t.h5", JOB))
    assert "<td>generate</td>" in analysis._repr_html_()
    assert "rpcs.generate.time_s" in repr(comparison)
    assert module.export_perfetto("t.h5") == sim("export", "t.h5", "--to", "perfetto").stdout
    sim("export", "t.h5", "--to", "csv")
    assert module.export_csv("t.h5") == {file.name: file.read_text() for file in Path("t-csv").iterdir()}
    sim("report", "t.h5")
    assert module.report("t.h5") == Path("t.html").read_text()


def test_a_trace_loads_with_its_names():
    job = yaml.safe_load(
        GIVEN.read_text().replace("grade", '"007"').replace("train:", "NA:").replace("[train]", "[NA]")
    )
    module.run(job, trace="t.h5")
    instances = module.load_trace("t.h5")["instances"]
    assert set(instances["rpc"]) == {"generate", "007", "NA"}
    training = instances[instances["rpc"] == "NA"]
    assert list(training["end_ns"] - training["start_ns"]) == [25 * 10**9] * 8


def test_import_and_export(sim):
    job = module.import_job(
        SCRIPT, {"cluster.device": "h200"}, env={"NODES": 4}, arguments=["data.train_batch_size=256"]
    )
    words = [SCRIPT, "data.train_batch_size=256", "--env", "NODES=4"]
    assert job == sim("import", *words, sets=["cluster.device=h200"]).stdout
    assert module.export(job, "verl") == sim("export", "-", "--to", "verl", scenario=job).stdout
    against = module.export(job, "verl", against=SCRIPT, env={"NODES": 4})
    assert against == sim("export", "-", "--to=verl", "--against", SCRIPT, "--env=NODES=4", scenario=job).stdout
    assert "data.train_batch_size=256" in against


def test_calibrate_and_validate(sim):
    timers = "timing_s/gen:40 - timing_s/update_actor:9 - timing_s/step:60 - response_length/mean:900"
    Path("train.log").write_text("".join(f"step:{step} - {timers} - prompt_length/mean:100\n" for step in range(1, 4)))
    with pytest.warns(module.SimWarning, match="no timer"):
        result = module.calibrate(JOB, SMALL, log="train.log")
    assert result == sim.json("calibrate", JOB, "--log", "train.log", "--output", "fitted.yaml", sets=SETS)
    assert result.scenario == Path("fitted.yaml").read_text()
    assert "Fitting 2 steps" in repr(result)
    cases = ROOT / "scenarios/measured/kernels/matmul.csv"
    assert module.validate(cases) == sim.json("validate", cases)
    assert "median_error" in repr(module.validate(cases))


def test_a_log_alone_calibrates(sim):
    log = EXAMPLES / "frameworks/verl-grpo.log"
    result = module.calibrate(log=log, overrides={"cluster.price": 2})
    assert result == sim.json("calibrate", "--log", log, "--output", "fitted.yaml", sets=["cluster.price=2"])
    assert result.scenario == Path("fitted.yaml").read_text()


def test_what_is_built_in(sim):
    assert module.init("ppo") == sim("init", "ppo").stdout
    assert module.built_in("devices") == sim.json("list", "devices")
    assert module.schema() == json.loads(sim("schema").stdout)
    assert module.check(GIVEN).resolved == sim.json("check", GIVEN, "--resolved")
    assert f"sim {module.__version__}\n" == sim("--version").stdout
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == module.__version__


def test_a_scenario_is_a_path_or_text_or_a_dict():
    text = GIVEN.read_text()
    forms = [str(GIVEN), GIVEN, text, yaml.safe_load(text), json.dumps(yaml.safe_load(text))]
    changes = [
        {"placement.train.cost.time": "50 s", "rpcs.generate.staleness": numpy.int64(0), "name": None},
        {"placement.train.cost": {"time": "50s"}, "rpcs.generate.staleness": 0, "rpcs.train.after": ("grade",)},
        ["placement.train.cost.time=50s", "rpcs.generate.staleness=0"],
    ]
    assert {module.run(form, change)["step_s"] for form in forms for change in changes} == {2 + 40 + 3 + 50}


def test_errors_have_the_programs_messages(sim):
    with pytest.raises(module.InvalidInput) as refused:
        module.run(JOB, {"placement.generate.tp": 3})
    assert str(refused.value) == sim("run", JOB, sets=["placement.generate.tp=3"], code=2).stderr
    with pytest.raises(ValueError, match=r"cannot read absent\.yaml"):
        module.run("absent.yaml")
    with pytest.raises(module.InvalidInput, match="objective: unknown value 'cots'; did you mean 'cost'"):
        module.search(JOB, objective="cots")
    with pytest.raises(module.WriteError, match="no/folder"):
        module.run(GIVEN, trace="no/folder/t.h5")
    with pytest.raises(module.InvalidInput, match="is not a sweep"):
        module.load_sweep(module.run(GIVEN, trace="t.h5") and "t.h5")


def test_warnings_are_pythons_and_nothing_is_printed_or_written(capfd):
    with pytest.warns(module.SimWarning, match="tool_length.*has no effect") as heard:
        module.run(JOB, SMALL | {"workload.tool_length": 5})
    assert heard[0].filename == __file__
    assert capfd.readouterr() == ("", "")
    assert list(Path().iterdir()) == []


def test_a_notebook_gets_names_as_text():
    shown = module.run(GIVEN, {"caveats": ["<script>"], "cluster.price": 2})._repr_html_()
    assert "Caveat: &lt;script&gt;" in shown
    assert "A step costs" in shown


def test_other_threads_run_during_a_call():
    os.mkfifo("job.yaml")
    # The call waits for this pipe, which only another thread of the interpreter can fill.
    writer = threading.Timer(0.2, Path("job.yaml").write_text, [GIVEN.read_text()])
    writer.start()
    assert module.run("job.yaml")["fits"]


@pytest.mark.parametrize(
    "call",
    [
        "sim.search(job, strategy='random', budget=3600)",
        "sim.sweep(job, {'workload.seed': '1..1000000'})",
        "sim.search(job, strategy=idle, budget=3600)",
    ],
)
def test_ctrl_c_stops_a_long_call_and_the_next_one_works(call):
    lines = [
        f"import sim, threading; job = {str(JOB)!r}",
        "def idle(search):",
        "  while search.run_round(1, 1, lambda index, worker: None): pass",
        "threading.Timer(0.5, print, ['started'], {'flush': True}).start()",
        f"try: {call}",
        "except KeyboardInterrupt: print('stopped', sim.run(job)['fits'])",
    ]
    restore_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with python("-c", "\n".join(lines), **restore_ctrl_c) as child:
        assert child.stdout.readline() == "started\n"
        child.send_signal(signal.SIGINT)
        try:
            assert (child.communicate(timeout=120)[0], child.returncode) == ("stopped True\n", 0)
        finally:
            child.kill()


def test_a_strategy_in_python_finds_what_its_twin_in_cpp_does():
    sys.path.insert(0, str(ROOT / "sim/python/examples"))
    strategy = importlib.import_module("hill_climb").hill_climb
    twin = module.search(JOB, SMALL, plugins=Path(Sim.program).with_name("libhill_climb.so"), evaluations=400)
    for threads in (1, 3):
        assert untimed(module.search(JOB, SMALL, strategy=strategy, evaluations=400, threads=threads)) == untimed(twin)


def test_a_strategy_sees_the_space_and_cannot_break_it():
    kept = []

    def job(_index, worker):
        search = kept[0]
        kept.append(worker)
        plan = search.best()
        assert worker.bound(plan) <= worker.evaluate(plan).cost == search.best_score().cost
        assert worker.evaluate_without_syncs(plan).cost <= search.best_score().cost
        with pytest.raises(IndexError):
            worker.evaluate([pick._replace(layout=10**6) for pick in plan])
        with pytest.raises(RuntimeError, match="may not be called from a job"):
            search.run_round(1, 1, job)

    def strategy(search):
        kept.append(search)
        rpcs, first = search.rpcs(), search.best()[0]
        assert {rpc.name for rpc in rpcs} == {"generate", "old_log_prob", "ref_log_prob", "train"}
        assert search.variants(0, first)[0].time_ns >= rpcs[0].shapes[first.shape].layouts[first.layout].least_ns
        assert rpcs[0].shapes[first.shape].devices % int(search.setting(0, first, "tp")) == 0
        search.run_round(1, 10, job)
        search.run_round(2, 10, lambda _index, _worker: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        module.search(JOB, SMALL, strategy=strategy, evaluations=100)
    for late_use in (kept[0].width, kept[1].uniform):
        with pytest.raises(RuntimeError, match="only during the call"):
            late_use()


def test_the_example_script():
    with python(ROOT / "sim/python/examples/choose_a_cluster.py", SCRIPT) as child:
        printed = child.communicate()[0]
    assert child.returncode == 0
    assert all(part in printed for part in ("of 12 points fit", "The run costs", "verl.trainer.main_ppo"))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_code_of_a_page_runs(page):
    Path("scenarios").symlink_to(ROOT / "scenarios")
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    with python("-c", code) as child:
        assert child.communicate()[0].startswith("True")
    assert child.returncode == 0
