"""An engine whose sync adds LoRA's adapters into the weights."""

import pytest


def job(lora_rank, framework="none", backend="fsdp", **engine):
    return {
        "framework": framework,
        "cluster": {"device": "h200", "nodes": 2},
        "models": {"actor": {"preset": "qwen3-4b", "lora_rank": lora_rank}},
        "algorithm": "grpo",
        "workload": {"prompts": 16, "samples_per_prompt": 4, "prompt_length": 256, "response_length": 256},
        "placement": {
            "generate": {"mesh": "0-7", "backend": "vllm"} | engine,
            "train": {"mesh": "8-15", "backend": backend},
            "old_log_prob": {"like": "train"},
        },
    }


def engine_of(sim, scenario):
    result = sim.json("run", "-", "--no-trace", scenario=scenario)
    generate = result["rpcs"]["generate"]
    return result["groups"][0]["by_kind"]["weights"], generate["time_s"], generate["sync_s"]


def test_it_holds_runs_and_gets_the_model_as_if_all_of_it_were_trained(sim):
    merged = engine_of(sim, job(64, merged_adapters=True))
    assert merged == engine_of(sim, job(0))
    weights, time, sync = engine_of(sim, job(64))
    assert (weights > merged[0], time > merged[1], sync < merged[2]) == (True, True, True)


def test_nemo_rl_always_merges(sim):
    assert engine_of(sim, job(64, "nemo-rl"))[:2] == engine_of(sim, job(0, "nemo-rl"))[:2]


def test_it_is_idle_without_adapters(sim):
    assert "no adapters" in sim("check", "-", scenario=job(0, merged_adapters=True)).stderr


@pytest.mark.parametrize(
    ("framework", "backend", "merged", "is_carried"),
    [
        ("verl", "megatron", True, True),
        ("verl", "megatron", False, True),
        ("skyrl", "megatron", True, True),
        ("skyrl", "megatron", False, True),
        ("skyrl", "fsdp", True, False),
        ("nemo-rl", "fsdp", True, True),
        ("nemo-rl", "fsdp", False, False),
    ],
)
def test_an_export_carries_it_or_warns(sim, framework, backend, merged, is_carried):
    scenario = job(64, framework, backend, merged_adapters=merged)
    if framework == "verl":
        scenario["placement"]["generate"] |= {"mesh": "8-15", "offload": True}
    assert ("merged_adapters" not in sim("export", "-", "--to", framework, scenario=scenario).stderr) == is_carried
