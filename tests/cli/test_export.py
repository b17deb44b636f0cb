"""AReaL's configs, and plans as each framework's settings."""

import shlex

import pytest
import yaml

MEGATRON = "actor.backend=megatron:d8"


def areal(sim, **changes):
    config = yaml.safe_load(sim.example("frameworks/areal-grpo").read_text())
    return config | changes


def imported(sim, config, *arguments):
    return sim.job(sim("import", "areal", "-", *arguments, scenario=config).stdout)


def overrides(script):
    return [word for word in shlex.split(script.replace("\\\n", ""), comments=True) if "=" in word]


def test_both_forms_of_allocation_give_one_plan(sim):
    old = areal(sim, allocation_mode="fsdp:d8+sglang:d4t2")
    del old["actor"]["backend"], old["rollout"]["backend"]
    job = imported(sim, areal(sim))
    assert imported(sim, old) == job
    generate = job["placement"]["generate"]
    assert (generate["mesh"], generate["dp"], generate["tp"]) == ("8-15", 4, 2)
    assert job["rpcs"]["generate"]["stream"]["ahead"] == 1


def test_experts_have_a_grid_of_their_own(sim):
    moe = ["actor.path=Qwen/Qwen3-30B-A3B", "actor.backend='megatron:(attn:d2p2t2|ffn:d1p2e4)'"]
    train = imported(sim, areal(sim), *moe)["placement"]["train"]
    assert [train[key] for key in ("dp", "pp", "tp", "ep", "etp")] == [2, 2, 2, 4, 1]


@pytest.mark.parametrize(("backend", "cause"), [("fsdp:d16", "need 24 GPUs"), ("fsdp:x8", "x8"), ("jax:d8", "jax")])
def test_a_wrong_allocation_is_refused(sim, backend, cause):
    assert cause in sim("import", "areal", "-", f"actor.backend={backend}", scenario=areal(sim), code=2).stderr


def test_an_areal_export_reads_back(sim):
    job = imported(sim, areal(sim), "actor.backend=megatron:d2p2t2", "rollout.backend=vllm:d8")
    assert imported(sim, "{}", *overrides(sim("export", "-", "--to", "areal", scenario=job).stdout)) == job


@pytest.mark.parametrize(
    ("settings", "rpc", "key", "value"),
    [
        (["actor.fsdp.offload_params=true"], "train", "cpu_optimizer", True),
        (["actor.optimizer_dtype=bfloat16"], "train", "master_precision", "bf16"),
        (["actor.grad_reduce_dtype=bfloat16"], "train", "gradient_precision", "bf16"),
        ([MEGATRON, "actor.grad_reduce_dtype=bfloat16"], "train", "gradient_precision", "fp32"),
        ([MEGATRON, "actor.megatron.ddp.grad_reduce_in_fp32=false"], "train", "gradient_precision", "bf16"),
        (["sglang.cuda_graph_bs=[8,24]"], "generate", "cuda_graph", 24),
    ],
)
def test_an_areal_setting_imports_and_comes_back(sim, settings, rpc, key, value):
    job = imported(sim, areal(sim), *settings)
    assert job["placement"][rpc][key] == value
    exported = sim("export", "-", "--to", "areal", scenario=job)
    assert not exported.stderr
    assert imported(sim, "{}", *overrides(exported.stdout)) == job


def test_areals_allocator_is_imported_and_exported(sim):
    config = areal(sim)
    config["actor"]["scheduling_spec"] = [{"env_vars": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}}]
    job = imported(sim, config)
    assert job["placement"]["train"]["expandable_segments"]
    exported = sim("export", "-", "--to", "areal", scenario=job)
    assert "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True" in exported.stdout
    assert "expandable_segments" not in exported.stderr


@pytest.mark.parametrize(
    ("to", "sets", "code", "named"),
    [
        ("verl", [], 0, "generate with routing: least_loaded, where the plan has round_robin"),
        ("verl", ["software.verl=0.6"], 0, "train with entropy: false, where the plan has true"),
        ("verl", ["placement.train.mlp_chunk=2048"], 2, "mlp_chunk works only in 0.7"),
        ("areal", ["placement.train.activation_offload=true"], 2, "no activation_offload"),
        ("areal", ["placement.train.fsdp_version=1"], 0, "train with fsdp_version: 2, where the plan has 1"),
    ],
)
def test_a_setting_that_cannot_be_exported_is_named(sim, to, sets, code, named):
    assert named in sim("export", "-", "--to", to, scenario=imported(sim, areal(sim)), sets=sets, code=code).stderr


def test_an_export_warns_that_verls_megatron_models_share_one_layout(sim):
    def warnings(reference):
        job = imported(
            sim, areal(sim), MEGATRON, "actor.kl_ctl=0.1", "ref.scheduling_strategy.type=colocation", reference
        )
        return sim("export", "-", "--to", "verl", scenario=job).stderr

    assert "on the actor's layout" in warnings("ref.backend=megatron:d4t2")
    assert "on the actor's layout" not in warnings("ref.backend=megatron:d8")


def test_a_plan_that_cannot_be_launched_points_to_a_search_that_finds_one(sim):
    file = sim.example("ppo-8b")
    refused = sim("export", file, "--to", "realhf", sets=["placement.train.zero=3"], code=2)
    assert "--set framework=realhf" in refused.stderr
    sim("search", file, "--set", "framework=realhf", "--evaluations", 2000, "--output", "best.yaml")
    train = sim.resolved((sim.folder / "best.yaml").read_text())["placement"]["train"]
    words = overrides(sim("export", "best.yaml", "--to", "realhf").stdout)
    for key, name in (("dp", "data"), ("tp", "model"), ("pp", "pipeline")):
        assert f"actor_train.parallel.{name}_parallel_size={train[key]}" in words


@pytest.mark.parametrize(
    ("example", "sets", "cause"),
    [
        ("dpo-8b", [], "both generates and trains"),
        ("grpo-7b", ["placement.ref_log_prob={mesh: all, backend: vllm}"], "as a teacher does"),
    ],
)
def test_a_job_that_no_placement_makes_exportable_is_not_sent_to_search(sim, example, sets, cause):
    refused = sim("export", sim.example(example), "--to", "verl", sets=sets, code=2).stderr
    assert cause in refused
    assert "search" not in refused


def test_a_name_stays_one_word_for_the_shell(sim):
    job = imported(sim, areal(sim))
    job["models"]["actor"]["name"] = "/my models/$(touch x); y"
    script = sim("export", "-", "--to", "verl", scenario=job).stdout
    assert "actor_rollout_ref.model.path='/my models/$(touch x); y'" in overrides(script)
    again = sim.resolved(sim("import", "verl", "-", scenario=script, sets=["models.actor=qwen2.5-7b"]).stdout)
    assert again["placement"]["train"] == job["placement"]["train"]


def test_a_framework_that_lacks_an_importer_or_an_exporter_is_refused_by_name(sim):
    assert "no importer for 'realhf'; use verl" in sim("import", "realhf", "absent.sh", code=2).stderr
    assert "no exporter for 'none'; use verl" in sim("export", "absent.yaml", "--to", "none", code=2).stderr
