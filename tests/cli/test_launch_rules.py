"""A search or a fix for a framework is a plan that the framework can launch."""

import pytest
import yaml

JOB = {
    "cluster": {"device": "h100-80gb", "nodes": 1, "devices_per_node": 4},
    "models": {"actor": "qwen2.5-1.5b"},
    "algorithm": "grpo",
    "workload": {"iterations": 4, "prompts": 8, "prompt_length": 256, "response_length": 512},
}
CRITIC = ["algorithm=ppo", "models.critic={preset: qwen2.5-1.5b, head: value}"]


def searched(sim, framework, *sets):
    sets = [f"framework={framework}", *sets]
    sim("search", "-", "--evaluations", 2000, "--output", "best.yaml", scenario=JOB, sets=sets)
    assert "warning" not in sim("run", "best.yaml").stderr
    return yaml.safe_load((sim.folder / "best.yaml").read_text())["placement"]


def devices(entry):
    first, _, last = str(entry["mesh"]).partition("-")
    return set(range(int(first), int(last or first) + 1))


@pytest.mark.parametrize(
    ("framework", "engine", "trainer"),
    [("slime", "sglang", "megatron"), ("skyrl", "vllm", "fsdp"), ("openrlhf", "vllm", "fsdp")],
)
def test_a_search_uses_the_frameworks_backends_and_parts_them_off_policy(sim, framework, engine, trainer):
    plan = searched(sim, framework)
    assert (plan["generate"]["backend"], plan["train"]["backend"]) == (engine, trainer)
    plan = searched(sim, framework, "rpcs.generate.staleness=1")
    assert not devices(plan["generate"]) & devices(plan["train"])


def test_prime_rl_never_colocates(sim):
    plan = searched(sim, "prime-rl")
    assert not devices(plan["generate"]) & devices(plan["train"])
    assert not plan["generate"]["offload"]


def test_slimes_critic_joins_the_actor_from_0_3(sim):
    plan = searched(sim, "slime", "software.slime=0.2.4", *CRITIC)
    assert not devices(plan["train_critic"]) & devices(plan["train"])
    plan = searched(sim, "slime", "software.slime=0.3", *CRITIC)
    assert devices(plan["train_critic"]) == devices(plan["train"])
