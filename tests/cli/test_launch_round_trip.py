"""A searched plan is exported and imported, and comes back as it was."""

import random
import shlex

import pytest
import yaml


def random_job(framework, seed):
    """Gives a small job that the framework can launch."""
    draw = random.Random(f"{framework} {seed}")
    actor = draw.choice(["qwen2.5-1.5b", "qwen3-4b", "qwen2.5-7b"])
    algorithm = draw.choice(["grpo", "ppo", "remax"] if framework == "verl" else ["grpo", "ppo"])
    models = {"actor": actor}
    if draw.random() < 0.2:
        models["actor"] = {"preset": actor, "lora_rank": 16}
    elif draw.random() < 0.6:
        models["ref"] = actor
    if algorithm == "ppo":
        models["critic"] = {"preset": "qwen2.5-1.5b", "head": "value"}
    if framework == "verl" and draw.random() < 0.3:
        models["reward"] = {"preset": "qwen2.5-1.5b", "head": "value"}
    cap = draw.choice([1024, 4096])
    job = {
        "framework": framework,
        "cluster": {"device": draw.choice(["h100-80gb", "a100-40gb"]), "nodes": 1},
        "models": models,
        "algorithm": algorithm,
        "workload": {
            "prompts": draw.choice([16, 40]),
            "samples_per_prompt": 4,
            "minibatches": draw.choice([1, 2]),
            "prompt_length": 256,
            "response_length": draw.choice([cap, {"mean": cap // 3, "max": cap}]),
        },
    }
    # AReaL's staleness comes back as a stream, and verl has it only for the plainest jobs.
    if framework == "verl" and algorithm == "grpo" and "reward" not in models and draw.random() < 0.5:
        job["rpcs"] = {"generate": {"staleness": 1}}
    return job


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("framework", ["verl", "areal", "skyrl", "openrlhf"])
def test_a_searched_plan_comes_back_from_its_export(sim, framework, seed):
    job = random_job(framework, seed)
    sim("search", "-", "--evaluations", 300, "--threads", 1, "--output", "plan.yaml", scenario=job)
    assert not sim("check", "plan.yaml").stderr
    exported = sim("export", "plan.yaml", "--to", framework)
    assert not exported.stderr

    # No launch file tells the device or the mean lengths.
    sets = [f"cluster.device={job['cluster']['device']}"]
    for key in ("prompt_length", "response_length"):
        sets.append(f"workload.{key}={yaml.safe_dump(job['workload'][key], default_flow_style=True).splitlines()[0]}")
    if framework != "areal":
        back = sim("import", framework, "-", scenario=exported.stdout, sets=sets).stdout
    else:
        words = [word for word in shlex.split(exported.stdout, comments=True) if word.startswith("++")]
        back = sim("import", "areal", "-", *words, scenario="{}", sets=sets).stdout
    assert "would refuse" not in back
    launched = sim.result("-", scenario=back, code=0)
    assert launched["step_s"] == pytest.approx(sim.result("plan.yaml", code=0)["step_s"], rel=0.01)
