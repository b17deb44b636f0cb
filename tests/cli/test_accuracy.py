import json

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
MOST_WRONG = {"order_of_two_plans": 17, "ran_and_fits": 3, "failed_and_fails": 0, "refused_with_cause": 0}


def test_accuracy_has_not_got_worse_and_is_as_published(sim):
    report = sim.json("validate", *sorted((sim.root / "scenarios/measured").glob("*.json")))
    page = (sim.root / "docs/accuracy.md").read_text()
    for name, (median, p90) in WORST_ALLOWED.items():
        suite = report["suites"][name]
        assert suite["median_error"] <= median, name
        assert suite["p90_error"] <= p90, name
        assert f"| {suite['median_error']:.1%} | {suite['p90_error']:.1%} |" in page, "run ./dev refit"
    for name, most in MOST_WRONG.items():
        assert report["questions"][name]["count"] > 0
        assert len(report["questions"][name]["wrong"]) <= most, name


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
