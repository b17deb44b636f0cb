"""A log is written from a cluster with other constants, and calibration has to find its times again."""

import csv
import json
from statistics import fmean

import pytest
import yaml

JOB = {
    "framework": "verl",
    "cluster": {"device": "h100-80gb", "nodes": 1},
    "models": {"actor": "qwen2.5-1.5b"},
    "algorithm": "grpo",
    "workload": {"prompts": 64, "samples_per_prompt": 4, "prompt_length": 200, "response_length": 1024},
    "placement": {
        "generate": {"mesh": "all", "backend": "vllm", "memory_fraction": 0.5, "offload": True},
        "train": {"mesh": "all", "backend": "fsdp", "micro_batch": 8},
        "old_log_prob": {"like": "train"},
    },
}
SLOWER = {"hopper": {"matmul_efficiency": 0.4}, "vllm": {"step_overhead": "5ms"}}
REWARDS_S = 0.7


def timed(sim, mean, **changes):
    lengths = {"mean": mean, "max": 1024, "at_max": 0.05}
    job = JOB | {"calibration": SLOWER, "workload": JOB["workload"] | {"response_length": lengths}} | changes
    return sim.result("-", scenario=job)


def line(sim, number, mean, sync_has_timer=True, **more):
    result = timed(sim, mean)
    generate, scoring, train = (result["rpcs"][name] for name in ("generate", "old_log_prob", "train"))
    timers = {"gen": generate["time_s"], "old_log_prob": scoring["time_s"], "update_actor": train["time_s"]}
    timers |= {"update_weights": generate["sync_s"]} if sync_has_timer else {"gen": timers["gen"] + generate["sync_s"]}
    timers["step"] = sum(timers.values()) + REWARDS_S + sum(more.values())
    figures = {f"timing_s/{name}": seconds for name, seconds in (timers | more).items()}
    figures |= {"response_length/mean": mean, "response_length/max": 1024, "response_length/clip_ratio": 0.05}
    figures |= {"prompt_length/mean": "np.float64(200.0)", "prompt_length/max": 200}
    return f"\033[36m(TaskRunner pid=1)\033[0m step:{number} - " + " - ".join(f"{k}:{v}" for k, v in figures.items())


@pytest.mark.parametrize("sync_has_timer", [True, False])
def test_the_first_steps_predict_the_later_ones(sim, sync_has_timer):
    lines = [line(sim, 1, 900, sync_has_timer), "noise", line(sim, 2, 900, sync_has_timer, testing=500)]
    lines += [line(sim, 3 + i, mean, sync_has_timer) for i, mean in enumerate([280, 320, 600, 700])]
    (sim.folder / "run.log").write_text("\n".join(lines))
    fit = sim.json("calibrate", "-", "--log", "run.log", "--until", 4, "--output", "out.yaml", scenario=JOB)
    step = fit["phases"]["step"]
    assert fit["observations"] == 2
    assert step["before_s"] < 0.8 * step["measured_s"]
    assert step["later_errors"] == pytest.approx([0, 0], abs=0.05)
    written = yaml.safe_load((sim.folder / "out.yaml").read_text())
    assert written["workload"]["response_length"] == {"mean": 300, "max": 1024, "at_max": 0.05}
    assert sim.result("out.yaml")["step_s"] == pytest.approx(timed(sim, 300)["step_s"] + REWARDS_S, rel=0.03)


def calibrated(sim, lines):
    (sim.folder / "run.log").write_text("\n".join(lines))
    return sim.json("calibrate", "-", "--log", "run.log", "--output", "out.yaml", scenario=JOB)


def width(result):
    low, high = result["step_range_s"]
    return high / low


def test_three_steady_steps_narrow_the_range_of_that_job_and_less_that_of_others(sim):
    fit = calibrated(sim, [line(sim, 41 + i, mean) for i, mean in enumerate([300, 310, 290])])
    assert fit["observations"] == 3
    result = sim.result("out.yaml")
    low, high = result["step_range_s"]
    assert [low, high] == fit["step_range_s"]
    assert low < timed(sim, 300)["step_s"] + REWARDS_S < high < 1.15 * low
    assert result["step_range_note"] == "from your calibration"

    def width_with(change, **constants):
        return width(
            sim.result("out.yaml", sets=[change, *(f"calibration.verl.{k}={v}" for k, v in constants.items())])
        )

    unseen = {"calibrated_error_below": 0, "calibrated_error_above": 0}
    near = "workload.response_length.mean=400"
    assert width(result) < width_with(near) < width_with(near, **unseen)
    for far in ("workload.prompts=1024", "cluster.device=a100-80gb"):
        assert width_with(far) == width_with(far, **unseen)


def test_steps_that_scatter_leave_a_wider_range(sim):
    steady, scattered = (
        width(calibrated(sim, [line(sim, 1 + i, 300, adv=seconds) for i, seconds in enumerate(advantages)]))
        for advantages in ([2, 2, 2, 2], [2, 0, 2, 4])
    )
    assert steady < scattered


def test_the_range_holds_a_step_that_the_fit_cannot_reach(sim):
    timers = "timing_s/gen:0.5 - timing_s/old_log_prob:0.1 - timing_s/update_actor:0.2 - timing_s/step:0.8"
    fit = calibrated(sim, [f"step:{number} - {timers}" for number in range(1, 5)])
    assert fit["step_range_s"][0] < 0.8 < 0.5 * fit["step_s"] < fit["step_range_s"][1]


def test_a_slow_step_after_a_restart_is_left_out(sim):
    assert calibrated(sim, [line(sim, 41, 300, adv=30), line(sim, 42, 300), line(sim, 43, 300)])["observations"] == 2


@pytest.mark.parametrize(("model", "narrows"), [("qwen2.5-1.5b", True), ("qwen2.5-0.5b", False)])
def test_a_case_narrows_the_range_only_of_a_job_like_it(sim, model, narrows):
    job = JOB | {"models": {"actor": model}}
    before = sim.result("-", scenario=job)
    case = {"id": "mine", "scenario": JOB, "measured": {"step_s": 1.02 * sim.result("-", scenario=JOB)["step_s"]}}
    (sim.folder / "one.json").write_text(json.dumps([case]))
    after = sim.json("calibrate", "-", "--cases", "one.json", scenario=job)
    assert (width(after) < 0.99 * width(before)) == narrows


def test_off_policy_the_wait_is_not_taken_for_generation(sim):
    placement = {
        name: entry | {"mesh": "4-7" if name == "generate" else "0-3"} for name, entry in JOB["placement"].items()
    }
    job = JOB | {"placement": placement, "rpcs": {"generate": {"staleness": 1}}}
    (sim.folder / "run.log").write_text("\n".join(line(sim, number, 300) for number in (1, 2)))
    assert "generate" not in sim.json("calibrate", "-", "--log", "run.log", scenario=job)["phases"]


def calibrated_on(sim, name, start):
    """Gives one of five published runs of a job, the other four, and the constants that the one leads to."""
    measured = json.loads((sim.root / "scenarios/measured/rl.json").read_text())
    runs = {run["id"]: run for run in measured if run["id"].startswith("vmp-grpo7b") and "step_s" in run["measured"]}
    assert len(runs) == 5
    own = runs.pop(f"vmp-grpo7b-{name}")
    (sim.folder / "one.json").write_text(json.dumps([own]))
    job = own["scenario"] | {"calibration": start}
    sim("calibrate", "-", "--cases", "one.json", "--output", "out.yaml", scenario=job)
    return own, list(runs.values()), yaml.safe_load((sim.folder / "out.yaml").read_text())["calibration"]


def mean_error(sim, cases, constants, suite):
    cases = [case | {"scenario": case["scenario"] | {"calibration": constants}} for case in cases]
    figures = [one for one in sim.json("validate", "-", scenario=cases)["comparisons"] if one["suite"] == suite]
    return fmean(abs(one["predicted"] / one["measured"] - 1) for one in figures)


FIVE_RUNS = ["row2", "row3", "row7", "row9", "row14"]


@pytest.mark.parametrize("name", FIVE_RUNS)
def test_one_run_of_an_unseen_source_brings_its_neighbours_closer_as_published(sim, name):
    unseen = {}
    for row in csv.DictReader((sim.root / "tests/data/left_out/framework.csv").read_text().splitlines()[1:]):
        unseen.setdefault(row["owner"], {})[row["name"]] = row["iseekyan"]
    own, others, constants = calibrated_on(sim, name, unseen)
    errors = [mean_error(sim, cases, values, "rl_rpc") for cases in ([own], others) for values in (unseen, constants)]
    own_before, own_after, before, after = errors
    assert own_after < own_before
    assert after < before
    row = " | ".join(f"{error:.1%}" for error in errors)
    assert f"| `{own['id']}` | {row} |" in (sim.root / "docs/frameworks.md").read_text()


@pytest.mark.parametrize("name", FIVE_RUNS)
def test_one_run_that_the_constants_were_fitted_to_does_its_neighbours_little_harm(sim, name):
    """Their errors already balance, so to follow one run is to leave the others."""
    _, others, constants = calibrated_on(sim, name, {})
    assert mean_error(sim, others, constants, "rl_step") <= mean_error(sim, others, {}, "rl_step") + 0.016


@pytest.mark.parametrize(("log", "cause"), [("hello\n", "trainer.logger"), ("step:1 - timing_s/gen:3\n", "longer log")])
def test_a_log_with_nothing_to_fit_is_refused(sim, log, cause):
    (sim.folder / "run.log").write_text(log)
    assert cause in sim("calibrate", "-", "--log", "run.log", scenario=JOB, code=2).stderr


@pytest.mark.parametrize("framework", ["none", "realhf"])
def test_a_framework_with_no_log_reader_takes_only_a_log_that_another_reads(sim, framework):
    job = JOB | {"framework": framework}
    (sim.folder / "run.log").write_text("\n".join(line(sim, number, 300) for number in (1, 2)))
    assert sim.json("calibrate", "-", "--log", "run.log", scenario=job)["observations"] == 1
    (sim.folder / "run.log").write_text("hello\n")
    refusal = sim("calibrate", "-", "--log", "run.log", scenario=job, code=2).stderr
    assert f"no log reader for the scenario's framework, '{framework}'" in refusal
