"""SkyRL's launch scripts are imported and exported, and its logs calibrate."""

import shlex

import pytest
import yaml

ENGINE = "generator.inference_engine."
MEGATRON = "trainer.policy.megatron_config."
ALGORITHM = "trainer.algorithm."
BASE = "skyrl.train.entrypoints.main_base"
FULLY_ASYNC = "examples.train.fully_async.main_fully_async"
APART = "trainer.placement.colocate_all=false"
STREAM = (
    f"{APART} trainer.fully_async.enabled=true {ALGORITHM}policy_loss_type=rollout_is "
    "trainer.policy_mini_batch_size=128 trainer.fully_async.num_parallel_generation_workers=256"
)
MOE = (
    f"trainer.strategy=megatron trainer.policy.model.path=Qwen/Qwen3-30B-A3B {ALGORITHM}use_kl_loss=false "
    f"{MEGATRON}tensor_model_parallel_size=2 {MEGATRON}pipeline_model_parallel_size=2 "
    f"{MEGATRON}expert_model_parallel_size=4 {MEGATRON}expert_tensor_parallel_size=1"
)
CRITIC = (
    f"{ALGORITHM}advantage_estimator=gae trainer.critic.model.path=Qwen/Qwen2.5-1.5B "
    "trainer.placement.critic_num_gpus_per_node=8 trainer.critic_mini_batch_size=64"
)


def script(sim, words="", module=BASE):
    text = (sim.root / "scenarios/examples/frameworks/skyrl-grpo.sh").read_text()
    return text.replace(BASE, module).replace('"$@"', f'{words} "$@"')


def imported(sim, words="", module=BASE, **options):
    return sim("import", "-", scenario=script(sim, words, module), **options).stdout


def test_a_script_without_keys_has_skyrls_defaults(sim):
    job = sim.resolved(sim("import", "-", scenario=f"python -m {BASE}").stdout)
    workload, placement = job["workload"], job["placement"]
    assert (workload["prompts"], workload["samples_per_prompt"], workload["minibatches"]) == (1024, 5, 4)
    assert (workload["prompt_length"]["max"], workload["response_length"]["max"]) == (512, 1024)
    assert set(placement) == {"generate", "old_log_prob", "ref_log_prob", "train"}
    engine = placement["generate"]
    assert (engine["memory_fraction"], engine["max_sequences"], engine["cuda_graph"]) == (0.8, 1024, True)
    assert (placement["train"]["recompute"], placement["train"]["fsdp_version"]) == ("full", 2)
    assert all(entry["offload"] for entry in placement.values())
    assert not job.get("caveats")


@pytest.mark.parametrize(
    ("words", "rpc", "expected"),
    [
        ("", "generate", {"tp": 2, "dp": 4, "memory_fraction": 0.7}),
        ("", "ref_log_prob", {"micro_batch": 8}),
        ("trainer.max_tokens_per_microbatch=9000", "old_log_prob", {"micro_tokens": 9000}),
        ("trainer.policy.sequence_parallel_size=2", "train", {"cp": 2, "cp_mode": "ulysses"}),
        ("trainer.policy.sequence_parallel_size=2", "ref_log_prob", {"cp": 1}),
        ("trainer.policy.fsdp_config.fsdp_size=4", "train", {"shard_size": 4}),
        ("trainer.ref.fsdp_config.cpu_offload=true", "ref_log_prob", {"cpu_optimizer": True}),
        ("trainer.remove_microbatch_padding=false", "train", {"padded": True}),
        (f"{ENGINE}enforce_eager=true", "generate", {"cuda_graph": False}),
        (f"{ENGINE}enforce_eager=true trainer.policy.model.lora.rank=8", "generate", {"cuda_graph": True}),
        (f"{ENGINE}engine_init_kwargs='{{\"max_num_seqs\": 64}}'", "generate", {"max_sequences": 64}),
        (MOE, "train", {"tp": 2, "pp": 2, "ep": 4, "etp": 1, "recompute": "full", "dp_overlap": False}),
        (f"{MOE} trainer.gradient_checkpointing=false", "train", {"recompute": "none"}),
        (f"{MOE} trainer.fused_lm_head_logprob=true", "old_log_prob", {"logits_chunk": 1024}),
        (f"{MOE} {MEGATRON}optimizer_config_kwargs.optimizer_cpu_offload=true", "train", {"cpu_optimizer": False}),
        (
            f"{MOE} {ENGINE}num_engines=1 {ENGINE}data_parallel_size=4 {ENGINE}expert_parallel_size=8",
            "generate",
            {"tp": 8, "ep": 8, "attention_dp": True, "max_sequences": 4096},
        ),
        (APART, "generate", {"mesh": "8-15", "offload": False}),
        (APART, "ref_log_prob", {"mesh": "0-7", "offload": True}),
        (f"{APART} trainer.placement.colocate_policy_ref=false", "ref_log_prob", {"mesh": "8-15", "offload": False}),
        (f"{APART} {CRITIC}", "values", {"mesh": "8-15", "micro_batch": 8}),
    ],
)
def test_a_key_gives_its_setting(sim, words, rpc, expected):
    entry = sim.resolved(imported(sim, words))["placement"][rpc]
    assert {key: entry[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ("policy_loss_type=rollout_is", False),
        ("policy_loss_type=cispo", True),
        (f"policy_loss_type=cispo {ALGORITHM}cispo.cispo_anchor=rollout", False),
        (f"policy_loss_type=dppo {ALGORITHM}off_policy_correction.tis_ratio_type=token", True),
        ("policy_loss_type=dppo generator.sampling_params.logprobs=null", True),
    ],
)
def test_the_loss_decides_whether_the_old_log_probs_are_computed(sim, words, runs):
    assert ("old_log_prob" in yaml.safe_load(imported(sim, ALGORITHM + words))["placement"]) == runs


def test_the_module_chooses_the_trainer(sim):
    assert "rpcs" not in yaml.safe_load(imported(sim, "trainer.fully_async.enabled=true"))
    one_step = yaml.safe_load(imported(sim, APART, "examples.train.async.main_async"))
    assert one_step["rpcs"]["generate"] == {"staleness": 1}
    streaming = yaml.safe_load(imported(sim, STREAM, FULLY_ASYNC))
    assert streaming["rpcs"]["generate"]["stream"] == {"ahead": 4, "concurrency": 256 * 8, "at_sync": "keep"}
    assert "caveats" not in streaming
    assert "no RL job" in sim("import", "-", scenario=script(sim, module="skyrl.train.main_sft"), code=2).stderr


def test_older_spellings_tell_the_release_and_its_defaults(sim):
    old = "trainer.strategy=fsdp generator.num_inference_engines=2 generator.inference_engine_tensor_parallel_size=4"
    job = sim.resolved(imported(sim, old))
    assert job["software"]["skyrl"] == "0.2"
    assert (job["placement"]["generate"]["tp"], job["placement"]["generate"]["cuda_graph"]) == (4, False)
    assert job["placement"]["train"]["fsdp_version"] == 1
    assert sim.resolved(imported(sim, module="skyrl_train.entrypoints.main_base"))["software"]["skyrl"] == "0.1"
    assert "software" not in yaml.safe_load(imported(sim, "trainer.strategy=fsdp2 trainer.max_training_steps=3"))


@pytest.mark.parametrize("longest_input", [1024, 4096, 30000])
def test_the_longest_episode_is_as_long_as_skyrl_allows(sim, longest_input):
    words = f"generator.max_turns=4 generator.max_input_length={longest_input}"
    workload = yaml.safe_load(imported(sim, words))["workload"]
    results = 3 * (workload["tool_length"] or {"max": 0})["max"]
    assert 1024 + workload["response_length"]["max"] + results == pytest.approx(longest_input + 3072, abs=3)
    assert (workload["turns"]["max"], workload["tool_concurrency"]) == (4, 32)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("trainer.train_batch_sise=8", "did you mean trainer.train_batch_size"),
        (f"{ENGINE}enable_pd=true", f"not modelled: {ENGINE}enable_pd=true"),
        ("trainer.placement.ref_num_gpus_per_node=1", "needs the policy's 1 x 8 GPUs"),
        (f"{ENGINE}num_engines=1", "the engines' 2 GPUs to be the policy's 8"),
        ("trainer.policy_mini_batch_size=48", "must divide"),
        (f"{ALGORITHM}use_kl_in_reward=true", "needs trainer.algorithm.use_kl_loss=false"),
        ("+trainer.seed=1", "no + before it"),
    ],
)
def test_what_is_not_carried_is_a_caveat(sim, words, said):
    (caveat,) = yaml.safe_load(imported(sim, words))["caveats"]
    assert said in caveat


@pytest.mark.parametrize(
    ("words", "module"),
    [
        ("trainer.policy.model.lora.rank=16 trainer.policy.fsdp_config.cpu_offload=true", BASE),
        (f"{MOE} {MEGATRON}transformer_config_kwargs.num_layers_in_last_pipeline_stage=20", BASE),
        (f"{APART} {CRITIC} trainer.placement.colocate_policy_ref=false", BASE),
        (f"generator.max_turns=4 generator.max_input_length=9000 {ALGORITHM}dynamic_sampling.type=filter", BASE),
        ("trainer.strategy=fsdp2", "skyrl_train.entrypoints.main_base"),
        (APART, "examples.train.async.main_async"),
        (f"{STREAM} trainer.fully_async.clear_kv_cache_on_weight_sync=true", FULLY_ASYNC),
    ],
)
def test_an_import_comes_back_from_its_export(sim, words, module):
    first = imported(sim, words, module)
    exported = sim("export", "-", "--to", "skyrl", scenario=first)
    again = sim("import", "-", scenario=exported.stdout).stdout
    assert yaml.safe_load(again).get("caveats") == yaml.safe_load(first).get("caveats")
    assert sim.job(again) == sim.job(first)


def test_only_the_changes_are_exported_against_a_script(sim):
    (sim.folder / "own.sh").write_text(script(sim, f"generator.max_num_seqs=512 {CRITIC}"))
    plan = imported(sim, "generator.max_num_seqs=64")
    words = shlex.split(sim("export", "-", "--to", "skyrl", "--against", "own.sh", scenario=plan).stdout)
    assert set(words) == {
        "generator.max_num_seqs=64",
        "trainer.critic.model.path=null",
        f"{ALGORITHM}advantage_estimator=grpo",
    }


def test_colocation_takes_in_every_model(sim):
    sets = ["placement.generate.mesh=0-7", "placement.generate.offload=true"]
    job = imported(sim, f"{APART} trainer.placement.colocate_policy_ref=false")
    assert "since generation is colocated" in sim("check", "-", scenario=job, sets=sets).stderr
    job = imported(sim, f"{APART} {CRITIC}")
    sets = ["placement.train_critic.mesh=0-7"]
    assert "unless generation is colocated" in sim("check", "-", scenario=job, sets=sets).stderr


def logged_step(number, timers, mean):
    lines = [f"Started: '{name}'" if seconds is None else f"Finished: '{name}', time cost: {seconds:.2f}s"
             for name, seconds in timers]  # fmt: skip
    lines = [f"2026-08-01 10:00:00.000 | INFO | skyrl.train.trainer:train:300 - {line}" for line in lines]
    lines += [f"... | INFO | tracking:log:1 - Step {number}: ", f"{{'generate/avg_num_tokens': '{mean:.4f}',"]
    lines += [" 'generate/max_num_tokens': 3072,", " 'timing/step': '1.0000'}"]
    return "".join(f"\033[36m(skyrl_entrypoint pid=7)\033[0m {line}\n" for line in lines)


def test_a_log_calibrates_with_one_timer_for_all_scoring(sim):
    job = imported(sim, "trainer.train_batch_size=32")
    slower = ["calibration.hopper.matmul_efficiency=0.4", "workload.response_length.mean=700"]
    truth = sim.result("-", scenario=job, sets=slower)
    seconds = {name: rpc["time_s"] for name, rpc in truth["rpcs"].items()}
    scoring = seconds["old_log_prob"] + seconds["ref_log_prob"]
    timers = [
        ("step", None),
        ("generate", seconds["generate"]),
        ("fwd_logprobs_values_reward", scoring),
        ("policy_train", seconds["train"]),
        ("train_critic_and_policy", seconds["train"]),
        ("sync_weights", truth["rpcs"]["generate"]["sync_s"]),
        ("step", truth["step_s"]),
    ]
    saving = [*timers[:-1], ("save_checkpoints", 90), ("step", truth["step_s"] + 90)]
    log = "".join(logged_step(n, saving if n == 3 else timers, 700) for n in range(1, 6))
    (sim.folder / "run.log").write_text(log)
    fit = sim.json("calibrate", "-", "--log", "run.log", "--output", "out.yaml", scenario=job)
    assert fit["observations"] == 3
    joint = fit["phases"]["old_log_prob + ref_log_prob"]
    assert joint["measured_s"] == pytest.approx(scoring, abs=0.01)
    assert joint["after_s"] == pytest.approx(scoring, rel=0.05)
    assert sim.result("out.yaml")["step_s"] == pytest.approx(truth["step_s"], rel=0.05)


def test_a_step_that_resamples_counts_its_rounds(sim):
    short = [("step", None), ("generate", 10), ("step", 10.1)]
    whole = [*short[:2], ("policy_train", 9), ("train_critic_and_policy", 9), ("sync_weights", 2), ("step", 21.1)]
    (sim.folder / "run.log").write_text("".join(logged_step(n, short + short + whole, 700) for n in range(1, 4)))
    job = imported(sim, f"trainer.train_batch_size=32 {ALGORITHM}dynamic_sampling.type=filter")
    fit = sim.json("calibrate", "-", "--log", "run.log", "--output", "out.yaml", scenario=job)
    assert fit["phases"]["step"]["measured_s"] == pytest.approx(41.3)
    assert yaml.safe_load((sim.folder / "out.yaml").read_text())["rpcs"]["generate"]["rounds"] == 3


@pytest.mark.parametrize(("module", "turns"), [(BASE, 1), ("agents.main_swe", {"mean": 2, "max": 6})])
def test_only_skyrls_own_generator_makes_one_turn_of_a_batch(sim, module, turns):
    job = sim.resolved(
        imported(sim, "generator.batched=true generator.max_turns=6 generator.max_input_length=9000", module)
    )
    assert job["workload"]["turns"] == turns
    assert any("generator.batched" in caveat for caveat in job["caveats"])


@pytest.mark.parametrize("merges", [True, False])
def test_megatron_merges_adapters_unless_told_not_to(sim, merges):
    words = f"trainer.strategy=megatron trainer.policy.model.lora.rank=32 {MEGATRON}lora_config.merge_lora={merges}"
    assert ("merged_adapters: true" in imported(sim, words)) == merges


def test_a_script_that_only_calls_another_is_recognised(sim, tmp_path):
    (tmp_path / "job.sh").write_text(script(sim))
    (tmp_path / "outer.sh").write_text('bash "$(dirname "$0")/job.sh" "$@"\n')
    assert yaml.safe_load(sim("import", tmp_path / "outer.sh").stdout)["framework"] == "skyrl"
