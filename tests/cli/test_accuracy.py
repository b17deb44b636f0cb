import json
import statistics
from importlib import import_module
from types import SimpleNamespace

import pytest

# The median and the 90th percentile of the error, a little above today's. Lower them as the model improves.
WORST_ALLOWED = {
    "training_step": (0.035, 0.15),
    "generation": (0.055, 0.185),
    "rl_step": (0.07, 0.18),
    "rl_rpc": (0.075, 0.205),
    "allocated_memory": (0.003, 0.005),
    "reserved_memory": (0.006, 0.032),
}
MOST_WRONG = {"order_of_two_plans": 17, "ran_and_fits": 3, "failed_and_fails": 0}
# docs/accuracy.md says why each of these bug reports is missed.
MISSED_REPORTS = {
    "ran_and_fits": ["30b-moe-megatron-recipe-on-1-node", "lora-3b-batch-62-ran"],
    "failed_and_fails": [
        "engine-share-below-its-weights",
        "32b-recipe-with-short-sequences",
        "30b-moe-fsdp-recipe-on-one-node",
        "lora-72b-batch-192-failed",
        "30b-moe-cpu-adam-on-a-1tb-host",
    ],
    "refused_with_cause": [],
}


@pytest.fixture
def fitting(sim, monkeypatch):
    """The modules of `./dev refit`, which are scripts and no package."""
    monkeypatch.syspath_prepend(sim.root / "models/fitting")
    return SimpleNamespace(program=import_module("program"), fit=import_module("fit"))


def test_accuracy_has_not_got_worse_and_is_as_published(sim):
    runs = [sim.root / f"scenarios/measured/{name}.json" for name in ("training", "generation", "rl")]
    report = sim.json("validate", *runs)
    page = (sim.root / "docs/accuracy.md").read_text()
    for name, (median, p90) in WORST_ALLOWED.items():
        suite = report["suites"][name]
        assert suite["median_error"] <= median, name
        assert suite["p90_error"] <= p90, name
        assert f"| {suite['median_error']:.1%} | {suite['p90_error']:.1%} |" in page, "run ./dev refit"
    for name, most in MOST_WRONG.items():
        assert report["questions"][name]["count"] > 0
        assert len(report["questions"][name]["wrong"]) <= most, name


def test_the_bug_reports_that_are_missed_are_those_published(sim):
    report = sim.json("validate", sim.root / "scenarios/measured/failures.json")
    page = (sim.root / "docs/accuracy.md").read_text().split("## Memory reports")[1]
    for name, missed in MISSED_REPORTS.items():
        question = report["questions"][name]
        assert question["wrong"] == missed
        assert f"| {question['count'] - len(missed)} of {question['count']} |" in page
        assert all(f"`{case}`" in page for case in missed)
    caches = report["suites"]["engine_cache"]
    assert caches["median_error"] <= 0.03
    assert f"a median of {caches['median_error']:.1%}, and by {caches['p90_error']:.1%} at worst" in page


def test_the_left_out_columns_are_as_published(sim, fitting):
    program = fitting.program.Program(sim.program, sim.root / "models/data/constant_values.csv")
    fits = fitting.program.read_table(sim.root / "tests/data/left_out_constants.csv")
    assert [(row["owner"], row["name"]) for row in fits] == [(one.owner, one.name) for one in program.constants]
    cases_of = {}
    for path in sorted((sim.root / "scenarios/measured").glob("*.json")):
        for run in json.loads(path.read_text()):
            cases_of.setdefault(fitting.program.publisher_of(run["source"]), []).append(run)
    errors = {}
    for source in fits[0].keys() - {"owner", "name"}:
        (sim.folder / "cases.json").write_text(json.dumps(cases_of[source]))
        values = {(row["owner"], row["name"]): row[source] for row in fits}
        for one in program.compare([sim.folder / "cases.json"], values):
            errors.setdefault(one.suite, []).append(abs(one.error))
    rows = (sim.root / "docs/accuracy.md").read_text().split("<!-- errors -->\n")[1].splitlines()[2:]
    for name, row in zip(WORST_ALLOWED, rows, strict=False):
        sizes = sorted(errors[name], reverse=True)
        _, figures, *_, median, p90 = row.strip("| ").split(" | ")
        expected = (str(len(sizes)), f"{statistics.median(sizes):.1%}", f"{sizes[len(sizes) // 10]:.1%}")
        assert (figures, median, p90) == expected, f"{name}: run ./dev refit"


def test_a_refit_finds_a_constant_again_and_ignores_the_source_that_is_left_out(sim, fitting):
    def measured_at(efficiency, source):
        job = {
            "cluster": {"device": "h100-80gb"},
            "models": {"m": "qwen2.5-1.5b"},
            "workload": {"iterations": 2, "prompts": 64, "prompt_length": 512, "response_length": 512},
            "rpcs": {"t": {"type": "train", "model": "m"}},
            "placement": {"t": {"mesh": "all", "micro_batch": 4}},
        }
        step = sim.result("-", scenario=job | {"calibration": {"hopper": {"matmul_efficiency": efficiency}}})["step_s"]
        return [
            {"id": f"{source}{i}", "source": source, "measured": {"step_s": step}, "scenario": job} for i in range(12)
        ]

    (sim.folder / "cases.json").write_text(json.dumps(measured_at(0.4, "slow") + measured_at(0.8, "fast")))
    (sim.folder / "values.csv").write_text("owner,name,value,prior\nhopper,matmul_efficiency,0.6,0.6\n")
    program = fitting.program.Program(sim.program, sim.folder / "values.csv")
    fitter = fitting.fit.Fitter(program, [sim.folder / "cases.json"])
    without = fitter.fit_without_each_publisher(fitter.fit()[1])
    found = {source: float(fitter.values(point)["hopper", "matmul_efficiency"]) for source, point in without.items()}
    assert found == pytest.approx({"fast": 0.4, "slow": 0.8}, rel=0.03)


def case(name, given_s, **measured):
    scenario = {
        "cluster": {"device": "h20"},
        "models": {"m": {}},
        "rpcs": {"t": {"type": "train", "model": "m"}},
        "placement": {"t": {"mesh": "all", "cost": {"time": f"{given_s}s"}}},
    }
    return {"id": name, "group": "job", "measured": measured, "scenario": scenario}


def test_a_users_own_cases(sim):
    cases = [case("a", 11, step_s=10), case("b", 10, step_s=20), case("c", 36, step_s=30, fits=False)]
    report = sim.json("validate", "-", scenario=cases)
    assert report["suites"] == {"training_step": {"count": 3, "median_error": pytest.approx(0.2), "p90_error": 0.5}}
    assert report["questions"]["order_of_two_plans"] == {"count": 3, "wrong": ["a < b"]}
    assert report["questions"]["failed_and_fails"]["wrong"] == ["c"]
    assert "-50.0%" in sim("validate", "-", scenario=cases).stdout


def test_a_mistake_in_a_case_is_refused(sim):
    assert "did you mean 'step_s'" in sim("validate", "-", scenario=[case("a", 1, steps_s=1)], code=2).stderr
    assert "no RPC named" in sim("validate", "-", scenario=json.dumps([case("a", 1, rpcs_s={"x": 1})]), code=2).stderr
