"""A step is the mean over draws of lengths, and the output says how much steps vary."""

import pytest


def test_ten_seeds_lie_within_four_percent(sim):
    file = sim.example("studies/32b-colocated")
    steps = [sim.result(file, sets=[f"workload.seed={seed}"])["step_s"] for seed in range(10)]
    assert 1 < max(steps) / min(steps) < 1.04


def test_steps_vary_only_where_lengths_do(sim):
    file = sim.example("grpo-7b")
    result = sim.result(file)
    assert 0.005 < result["step_deviation_s"] / result["step_s"] < 0.2
    assert "; steps vary by " in sim("run", file, "--no-trace").stdout
    fixed = ["workload.prompt_length=512", "workload.response_length=1024"]
    assert sim.result(file, sets=fixed)["step_deviation_s"] == 0
    assert "steps vary" not in sim("run", file, "--no-trace", sets=fixed).stdout


def training(prompts, **rpcs):
    given = {name: {"mesh": "8-15", "cost": {"time": time}} for name, time in rpcs.items()}
    return {
        "cluster": {"device": "h100-80gb", "nodes": 2},
        "models": {"actor": "qwen2.5-7b"} | dict.fromkeys(rpcs, "qwen2.5-0.5b"),
        "rpcs": {"train": {"model": "actor", "type": "train"}}
        | {name: {"model": name, "type": "train"} for name in rpcs},
        "workload": {"prompts": prompts, "prompt_length": 0, "response_length": {"observed": [1000, 3000]}},
        "placement": {"train": {"mesh": "0-7", "micro_tokens": 8192, "recompute": "full"}} | given,
    }


@pytest.mark.parametrize("prompts", [256, 4096])
def test_a_pass_varies_as_the_sum_of_its_lengths(sim, prompts):
    result = sim.result("-", scenario=training(prompts))
    assert result["step_deviation_s"] / result["step_s"] == pytest.approx(0.5 / prompts**0.5, rel=0.05)


def test_an_rpc_that_no_step_waits_for_adds_no_deviation(sim):
    assert sim.result("-", scenario=training(256, other="1000 s"))["step_deviation_s"] == 0
