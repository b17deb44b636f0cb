"""Which devices and lengths an AReaL config has, where its keys do not say so directly."""

import shlex

import pytest
import yaml

ENGINES = ["actor.backend=megatron:d8", "rollout.backend=sglang:d8"]


def imported(sim, *words, code=0):
    done = sim("import", sim.root / "scenarios/examples/frameworks/areal-grpo.yaml", *words, code=code)
    return yaml.safe_load(done.stdout) if code == 0 else done.stderr


def test_awex_colocates_only_under_the_first_controller(sim):
    def engines(version):
        words = [*ENGINES, "actor.weight_update_mode=awex", f"actor._version={version}", "cluster.n_nodes=2"]
        return imported(sim, *words)["placement"]["generate"]["mesh"]

    assert (engines("v1"), engines("v2")) == ("0-7", "8-15")


def test_slurm_gives_the_engines_the_nodes_that_they_need(sim):
    assert imported(sim, *ENGINES, "cluster.n_nodes=1", "scheduler.type=slurm")["cluster"]["nodes"] == 2
    assert "need 16 GPUs" in imported(sim, *ENGINES, "cluster.n_nodes=1", "scheduler.type=local", code=2)


def test_no_sequence_is_longer_than_the_budget_of_a_micro_batch(sim):
    words = ["train_dataset.max_length=1024", "gconfig.max_new_tokens=256", "actor.mb_spec.max_tokens_per_mb=1024"]
    job = imported(sim, *words)
    assert job["workload"]["prompt_length"]["max"] == 768
    assert any("AReaL stops at a sequence" in caveat for caveat in job["caveats"])


def test_expert_parallelism_is_no_caveat_of_a_dense_model(sim):
    assert "ep_size" not in str(imported(sim, "sglang.ep_size=1").get("caveats"))


@pytest.mark.parametrize(
    ("decoupled", "method", "runs"),
    [
        (True, "metrics", True),
        (True, "loglinear", False),
        (True, "reuse_train_logp", False),
        (False, "loglinear", True),
    ],
)
def test_a_decoupled_loss_may_skip_the_old_log_probs(sim, decoupled, method, runs):
    words = [f"actor.use_decoupled_loss={decoupled}", f"actor.prox_logp_method={method}"]
    assert ("old_log_prob" in imported(sim, *words, "actor.recompute_logprob=true")["placement"]) == runs


def test_an_export_brings_back_the_old_log_probs(sim):
    config = sim.root / "scenarios/examples/frameworks/areal-grpo.yaml"
    plan = imported(sim, "actor.use_decoupled_loss=true")
    words = ["actor.use_decoupled_loss=true", "actor.prox_logp_method=loglinear"]
    script = sim("export", "-", "--to", "areal", scenario=plan).stdout
    words += [word for word in shlex.split(script, comments=True) if word.startswith("++")]
    assert "old_log_prob" in sim("import", config, *words).stdout


def test_a_cap_on_the_whole_sequence_is_said_to_cut_responses(sim):
    job = imported(sim, "train_dataset.max_length=1024", "gconfig.max_new_tokens=4096", "gconfig.max_tokens=2048")
    assert job["workload"]["response_length"]["max"] == 1024
    assert any("max_tokens cuts responses" in caveat for caveat in job["caveats"])


@pytest.mark.parametrize(
    ("word", "rpc", "key", "value"),
    [
        ("actor.megatron.fp8_config.mode=hybrid", "train", "precision", "fp8"),
        ("actor.megatron.fp8_config.mode=hybrid", "generate", "precision", "fp8"),
        ("actor.megatron.ddp.overlap_grad_reduce=true", "train", "dp_overlap", True),
        ("sglang.chunked_prefill_size=4096", "generate", "max_batched_tokens", 4096),
        (
            "actor.scheduling_spec.0.env_vars.PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
            "train",
            "expandable_segments",
            True,
        ),
    ],
)
def test_a_setting_is_imported_and_comes_back_from_an_export(sim, word, rpc, key, value):
    job = imported(sim, *ENGINES, "cluster.n_nodes=2", word)
    assert job["placement"][rpc][key] == value
    script = sim("export", "-", "--to", "areal", scenario=job).stdout
    words = [word for word in shlex.split(script, comments=True) if word.startswith("++")]
    assert sim.resolved(sim("import", "areal", "-", *words, scenario="{}").stdout)["placement"][rpc][key] == value


def test_archon_is_fsdp2_with_16_bit_shards(sim):
    words = ["actor.backend=archon:d4", "actor.gradient_checkpointing=true"]
    job = imported(sim, *words)
    train = job["placement"]["train"]
    assert (train["backend"], train["master_precision"], train["recompute"]) == ("fsdp", "bf16", "full")
    assert any("ac_mode=selective is taken as full" in caveat for caveat in job["caveats"])
    assert "recompute" not in imported(sim, *words, "actor.archon.ac_mode=none")["placement"]["train"]
    assert "archon" in imported(sim, "actor.backend=archon:d2p2", code=2)


def test_no_caveat_repeats_a_secret_or_a_default(sim):
    words = ["rollout.admin_api_key=secret", "rollout.dump_to_file=true", "sglang.attention_backend=fa3"]
    assert imported(sim, *words) == imported(sim)
    assert "attention_backend=triton" in str(imported(sim, "sglang.attention_backend=triton")["caveats"])
