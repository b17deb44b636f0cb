"""Under attention_dp, groups of ranks that share their requests and split the heads."""

import pytest
import yaml

ROLLOUT = "actor_rollout_ref.rollout."


def generation(model, ranks, **engine):
    placed = {"mesh": "all", "tp": ranks, "ep": ranks, "attention_dp": True} | engine
    return {
        "cluster": {"device": "h200", "nodes": max(1, ranks // 8)},
        "models": {"actor": model},
        "rpcs": {"generate": {"type": "generate", "model": "actor"}},
        "workload": {"prompts": 64, "prompt_length": 256, "response_length": 256},
        "placement": {"generate": placed},
    }


def run(sim, job):
    return sim.json("run", "-", "--no-trace", scenario=job)


def test_each_rank_of_a_group_holds_its_share_of_the_attention(sim):
    def weights(attention_tp):
        return run(sim, generation("qwen3-30b-a3b", 8, attention_tp=attention_tp))["groups"][0]["by_kind"]["weights"]

    # 48 layers of 2,048 units, with 32 query heads and 4 KV heads of 128.
    attention = 48 * 2048 * 128 * (2 * 32 + 2 * 4) * 2
    assert weights(1) - weights(4) == pytest.approx(attention * 3 / 4, abs=1)


def test_a_group_holds_a_latent_cache_once_on_each_rank(sim):
    def bytes_of_a_sequence(attention_tp):
        result = run(sim, generation("deepseek-v3", 32, attention_tp=attention_tp))
        return result["groups"][0]["by_kind"]["kv_cache"] / result["rpcs"]["generate"]["generation"]["cache_sequences"]

    assert bytes_of_a_sequence(8) == pytest.approx(8 * bytes_of_a_sequence(1), rel=0.002)


@pytest.mark.parametrize(
    ("model", "attention_tp", "message"),
    [
        ("qwen3-30b-a3b", 3, "does not cut tp = 16 into several groups"),
        ("qwen3-30b-a3b", 16, "does not cut tp = 16 into several groups"),
        ({"preset": "qwen3-30b-a3b", "heads": 28}, 8, "8 does not divide the 28 attention heads"),
    ],
)
def test_a_group_must_divide_the_ranks_and_the_heads(sim, model, attention_tp, message):
    error = sim("check", "-", scenario=generation(model, 16, attention_tp=attention_tp), code=2).stderr
    assert any("placement.generate.attention_tp" in line and message in line for line in error.splitlines())


def test_it_is_idle_without_attention_dp(sim):
    job = generation("qwen3-30b-a3b", 8, attention_dp=False)
    grouped = generation("qwen3-30b-a3b", 8, attention_dp=False, attention_tp=2)
    assert "attention_dp is false" in sim("check", "-", scenario=grouped).stderr
    assert run(sim, grouped)["groups"] == run(sim, job)["groups"]


def imported_job(sim, name):
    """Gives a framework's example, on a model with experts and an engine of four groups of two ranks."""
    example = sim.root / "scenarios/examples/frameworks" / name
    job = yaml.safe_load(sim("import", example).stdout)
    job["cluster"] = {"device": "h200", "nodes": 2}
    job["models"] = dict.fromkeys(job["models"], "qwen3-30b-a3b")
    engine = job["placement"]["generate"]
    engine |= {"tp": 8, "ep": 8, "attention_dp": True, "attention_tp": 2}
    engine.pop("dp", None)
    return job


@pytest.mark.parametrize(
    "name", ["verl-grpo.sh", "nemo-rl-grpo.yaml", "slime-grpo.sh", "skyrl-grpo.sh", "areal-grpo.yaml", "prime-rl.toml"]
)
def test_the_groups_come_back_from_an_export(sim, name):
    job = imported_job(sim, name)
    if job["framework"] == "prime-rl":
        job["placement"]["generate"]["mesh"] = "0-7"
        job["placement"]["train"]["mesh"] = "8-15"
    assert "attention" not in sim("export", "-", "--to", job["framework"], scenario=job).stderr


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("data_parallel_size=4 expert_parallel_size=8", (8, True, 2)),
        ("name=sglang engine_kwargs.sglang.enable_dp_attention=True data_parallel_size=4", (8, True, 2)),
        ("name=sglang engine_kwargs.sglang.enable_dp_attention=True engine_kwargs.sglang.dp_size=2", (2, True, 1)),
        ("name=sglang engine_kwargs.sglang.enable_dp_attention=True", (2, False, 1)),
    ],
)
def test_an_import_takes_the_groups_from_the_engine(sim, overrides, expected):
    words = ["tensor_model_parallel_size=2", *overrides.split()]
    script = sim.root / "scenarios/examples/frameworks/verl-grpo.sh"
    model = "actor_rollout_ref.model.path=Qwen/Qwen3-30B-A3B"
    job = yaml.safe_load(sim("import", script, model, *(f"++{ROLLOUT}{word}" for word in words)).stdout)
    engine = job["placement"]["generate"]
    assert (engine["tp"], engine.get("attention_dp", False), engine.get("attention_tp", 1)) == expected


def test_a_search_keeps_the_groups_legal_at_every_tp(sim):
    job = generation("qwen3-30b-a3b", 8, attention_tp=4)
    for tp in (1, 2, 4, 8):
        job["search"] = {"allow": {"generate": {"tp": tp}}}
        sim("search", "-", "--evaluations", 20, "--output", "plan.yaml", scenario=job)
        assert not sim("check", "plan.yaml").stderr
