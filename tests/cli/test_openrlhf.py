"""OpenRLHF's launch scripts are imported and exported, its logs calibrate, and its trainers are DeepSpeed's."""

import pytest
import yaml

LAUNCH = "python3 -m openrlhf.cli.train_ppo_ray"
SPLIT = f"{LAUNCH} --actor.model_name_or_path Qwen/Qwen2.5-1.5B --vllm.num_engines 8"
GRPO = f"{SPLIT} --reward.remote_url r.py --algo.advantage.estimator group_norm --rollout.n_samples_per_prompt 4"
OLD = f"{LAUNCH} --pretrain Qwen/Qwen2.5-1.5B --reward_pretrain Qwen/Qwen2.5-0.5B --vllm_num_engines 8"
ASYNC = "--train.async_enable --train.colocate_all"


def imported(sim, command, **options):
    return sim("import", "-", scenario=command, **options).stdout


def example(sim, *words):
    return sim("import", sim.root / "scenarios/examples/frameworks/openrlhf-ppo.sh", "--", *words).stdout


def test_by_default_each_of_four_models_has_a_node(sim):
    job = sim.resolved(imported(sim, f"{SPLIT} --reward.model_name_or_path Qwen/Qwen2.5-0.5B"))
    placement = job["placement"]
    meshes = [placement[rpc]["mesh"] for rpc in ("train", "ref_log_prob", "train_critic", "reward", "generate")]
    assert meshes == ["0-7", "8-15", "16-23", "24-31", "32-39"]
    assert job["models"]["critic"]["hidden"] == job["models"]["reward"]["hidden"] != job["models"]["actor"]["hidden"]
    assert (job["workload"]["prompts"], job["workload"]["minibatches"]) == (1024, 8)
    train, engine = placement["train"], placement["generate"]
    assert (train["zero"], train["padded"], train["recompute"], train["overlap"]) == (2, True, "none", False)
    assert (engine["memory_fraction"], engine["prefix_cache"], engine["max_sequences"]) == (0.95, False, 128)
    assert not job.get("caveats")


@pytest.mark.parametrize(
    ("words", "rpc", "expected"),
    [
        ("--train.colocate_actor_ref", "ref_log_prob", {"mesh": "0-7"}),
        ("--train.colocate_all", "generate", {"mesh": "0-7", "offload": False}),
        ("--train.colocate_all --vllm.enable_sleep", "generate", {"offload": True}),
        (ASYNC, "generate", {"mesh": "8-15"}),
        ("--ds.enable_sleep", "train", {"offload": ["gradients", "optimizer"]}),
        ("--ds.enable_sleep --ds.adam_offload", "train", {"offload": False, "cpu_optimizer": True}),
        ("--ref.offload", "ref_log_prob", {"cpu_optimizer": False}),
        ("--ref.offload --ds.zero_stage 3", "ref_log_prob", {"cpu_optimizer": True}),
        ("--ds.ring_attn_size 2 --train.dynamic_batch_enable", "old_log_prob", {"micro_tokens": 2 * 16192}),
        ("--ds.ring_attn_size=2", "train", {"cp": 2, "padded": False}),
        ("--actor.entropy_coef 0", "train", {"entropy": True}),
        ("--ds.attn_implementation eager", "train", {"flash_attention": False}),
    ],
)
def test_a_flag_gives_its_setting(sim, words, rpc, expected):
    entry = sim.resolved(imported(sim, f"{GRPO} {words}"))["placement"][rpc]
    assert {key: entry[key] for key in expected} == expected


def test_prompt_and_response_share_one_cap(sim):
    def caps(words):
        workload = yaml.safe_load(imported(sim, f"{GRPO} --data.max_len 5000 {words}"))["workload"]
        return workload["prompt_length"]["max"], workload["response_length"]["max"]

    assert caps("--rollout.max_new_tokens 4000") == (1000, 4000)
    assert caps("") == (2500, 2500)


@pytest.mark.parametrize(
    ("words", "release", "micro_batch", "has_reference"),
    [
        ("", "0.10.1", 1, False),
        ("--prompt_max_len 300", "0.9.7", 4, False),
        ("--bf16 --flash_attn", "0.8.9", 4, False),
        ("--bf16 --disable_trace_cache", "0.5.4", 4, True),
    ],
)
def test_flags_without_dots_tell_the_release_and_its_defaults(sim, words, release, micro_batch, has_reference):
    job = yaml.safe_load(imported(sim, f"{OLD} --init_kl_coef 0 {words}"))
    assert job["software"] == {"openrlhf": release}
    assert job["placement"]["train"]["micro_batch"] == micro_batch
    assert ("ref_log_prob" in job["placement"]) == has_reference


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (f"{GRPO} --zero_stage 3", "spells it --ds.zero_stage"),
        (f"{GRPO} --ds.zero_stagee 3", "did you mean --ds.zero_stage?"),
        (f"{OLD} --bf16 --partial_rollout", "it came in 0.9.7"),
        (f"{GRPO} --ds.zpg 8", "not modelled: --ds.zpg=8"),
        (f"{GRPO} --train.colocate_actor_ref --ref.num_nodes 2", "needs the actor's 1 x 8 GPUs"),
        (f"{GRPO} {ASYNC} --vllm.enable_sleep", "refused in asynchronous training"),
    ],
)
def test_what_is_not_carried_is_a_caveat(sim, command, said):
    (caveat,) = yaml.safe_load(imported(sim, command))["caveats"]
    assert said in caveat


def test_other_programs_are_refused_by_name(sim):
    assert "train_sft" in sim("import", "-", scenario="deepspeed --module openrlhf.cli.train_sft", code=2).stderr
    assert "without vLLM" in sim("import", "-", scenario=f"{GRPO} --vllm.num_engines 0", code=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        f"{GRPO} --train.colocate_all --vllm.enable_sleep --ds.enable_sleep --ds.lora.rank 8",
        f"{GRPO} --ds.zero_stage 3 --ref.offload --ds.ring_attn_size 2 --train.dynamic_batch_enable",
        f"{GRPO} {ASYNC} --train.partial_rollout_enable --train.async_queue_size 2",
        f"{OLD} --bf16 --flash_attn --colocate_critic_reward --adam_offload --prompt_max_len 300 --max_len 2000",
    ],
)
def test_an_import_comes_back_from_its_export(sim, command):
    first = imported(sim, command)
    exported = sim("export", "-", "--to", "openrlhf", scenario=first)
    assert sim.job(imported(sim, exported.stdout)) == sim.job(first)


def state(sim, rpc="train", **settings):
    """Gives the bytes of each kind for each parameter, and the result."""
    train = {"mesh": "all", "backend": "fsdp", "gradient_precision": "bf16", "recompute": "full"} | settings
    job = {
        "framework": "openrlhf",
        "cluster": {"device": "h200", "nodes": 1},
        "models": {"actor": "qwen2.5-3b"},
        "rpcs": {rpc: {"type": rpc, "model": "actor"}},
        "workload": {"prompts": 32, "prompt_length": 0, "response_length": 8192},
        "placement": {rpc: train},
    }
    stage = sim.json("memory", "-", scenario=job)["rpcs"][rpc]["stages"][0]
    each = {kind: size / stage["tree"]["parameters"] for kind, size in stage["by_kind"].items()}
    return each, sim.result("-", scenario=job)["rpcs"][rpc]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"zero": 0}, (2, 2, 12)),
        ({"zero": 1}, (2, 2, 12 / 8)),
        ({"zero": 2}, (2, 2 / 8, 12 / 8)),
        ({"zero": 3}, (2 / 8, 2 / 8, 12 / 8)),
        ({"zero": 3, "gradient_precision": "fp32"}, (2 / 8, 4 / 8, 12 / 8)),
        ({"zero": 3, "cpu_optimizer": True}, (2 / 8, 0, 0)),
    ],
)
def test_each_stage_stores_what_deepspeed_does(sim, settings, expected):
    each, _ = state(sim, **settings)
    assert [each.get(kind, 0) for kind in ("weights", "gradients", "optimizer")] == pytest.approx(expected)


def test_a_model_that_only_infers_is_whole_sharded_or_streamed(sim):
    whole, _ = state(sim, "infer", zero=2)
    assert (whole["weights"], whole.get("buffers", 0)) == pytest.approx((2, 0))
    assert state(sim, "infer", zero=3)[0]["weights"] == pytest.approx(2 / 8)
    assert not state(sim, "infer", zero=3, cpu_optimizer=True)[0].get("weights")


def test_stage_2_all_reduces_in_every_micro_batch(sim):
    def traffic(**settings):
        return state(sim, overlap=False, **settings)[1]["time_parts_s"]["dp"]

    # In gathers of the 16-bit model, over 4 micro-batches: 2 at stage 0, 2 + 1 at stage 1, and 4 x 2 + 1 at stage 2.
    gather = traffic(zero=0) / 2
    assert traffic(zero=1) == pytest.approx(3 * gather, rel=0.02)
    assert traffic(zero=2) == pytest.approx(9 * gather, rel=0.2)
    assert traffic(zero=2, gradient_precision="fp32") == pytest.approx(traffic(zero=2))


@pytest.mark.parametrize("is_async", [False, True])
def test_a_log_calibrates_with_one_timer_for_both_trainers(sim, is_async):
    job = example(sim, "--rollout.batch_size", 32)
    slower = [
        "calibration.hopper.matmul_efficiency=0.4",
        "workload.response_length={mean: 700, max: 3072, at_max: 0.02}",
    ]
    truth = sim.result("-", scenario=job, sets=slower)
    seconds = {name: rpc["time_s"] for name, rpc in truth["rpcs"].items()}
    timers = {
        "make_experience": seconds["old_log_prob"] + seconds["ref_log_prob"] + seconds["values"],
        "ppo_train": seconds["train"] + seconds["train_critic"],
        "broadcast": truth["rpcs"]["generate"]["sync_s"],
        "generation": seconds["generate"],
    }
    timers["step_total"] = sum(timers.values()) - is_async * timers["generation"]
    figures = {"kl": 0.1, "rollout/response_length_mean": 700.0, "rollout/truncated_rate": 0.02}
    figures |= {f"timing/{name}": value for name, value in timers.items()}
    log = "".join(f"(PPOTrainer pid=3) INFO 08-01 10:00:00 ppo_trainer.py:560] ✨ Global step {n}: {figures}\n"
                  for n in range(1, 5))  # fmt: skip
    (sim.folder / "run.log").write_text(log)
    done = sim("calibrate", "-", "--log", "run.log", "--output", "out.yaml", "--json", scenario=job)
    fit = yaml.safe_load(done.stdout)
    assert fit["phases"]["train + train_critic"]["after_s"] == pytest.approx(timers["ppo_train"], rel=0.05)
    assert ("generation runs ahead" in done.stdout + done.stderr) == is_async
    assert sim.result("out.yaml")["step_s"] == pytest.approx(truth["step_s"], rel=0.15 if is_async else 0.05)
