"""NeMo RL's configs, scripts and logs, its export, and its swap of the reference."""

import pytest
import yaml

MEGATRON = "policy.megatron_cfg."
DTENSOR = "policy.dtensor_cfg."
GENERATION = "policy.generation."
VLLM = GENERATION + "vllm_cfg."
ON_DTENSOR = [MEGATRON + "enabled=false", f"+{DTENSOR}enabled=true", f"+{DTENSOR}_v2=true"]
APART = [GENERATION + "colocated.enabled=false", f"+{GENERATION}colocated.resources={{num_nodes:1,gpus_per_node:4}}"]
CORRECTS = "+loss_fn.use_importance_sampling_correction=true"
ASYNC = [*APART, f"+{VLLM}async_engine=true", CORRECTS]
COLLECTOR = [*ASYNC, "+grpo.async_grpo={enabled:true,max_trajectory_age_steps:2,in_flight_weight_updates:true}"]
ONE_STEP = "policy.train_global_batch_size=512"
CONTROLLER = [*ASYNC, ONE_STEP, "+data_plane.enabled=true"]
CONTROLLER += ["+async_rl={max_inflight_prompts:96,max_buffered_rollouts:256,min_groups_for_streaming_train:64}"]
EXPERTS = ["policy.model_name=Qwen/Qwen3-30B-A3B", "cluster.num_nodes=2"]
REWARD = ["+data.default.env_name=reward_model", "cluster.num_nodes=2"]
REWARD += ["+env.reward_model={model_name:Qwen/Qwen3-0.6B,batch_size:4,dtensor_cfg:{enabled:true}}"]
REWARD += ["+env.reward_model.resources={num_nodes:1,gpus_per_node:2}"]
JOBS = {
    "megatron": [],
    "stages": [f"+{MEGATRON}pipeline_model_parallel_size=2", f"+{MEGATRON}num_layers_in_last_pipeline_stage=12"],
    "chunks": ["+policy.logprob_chunk_size=1024", f"+{MEGATRON}defer_fp32_logits=true"],
    "padded": ["policy.sequence_packing.enabled=false", "+policy.train_micro_batch_size=2"],
    "lora": [*ON_DTENSOR, f"+{DTENSOR}lora_cfg={{enabled:true,dim:16}}", f"+{DTENSOR}dp_replicate_size=2"],
    "fp8": [f"+{VLLM}precision=fp8", f"+{MEGATRON}fp8_cfg.enabled=true", CORRECTS],
    "experts": [*EXPERTS, f"+{MEGATRON}expert_model_parallel_size=8", f"+{VLLM}expert_parallel_size=4"],
    "dapo": ["+grpo.use_dynamic_sampling=true", "+grpo.batch_multiplier=1.5"],
    "turns": ["+grpo.max_rollout_turns=6"],
    "reward": REWARD,
    "apart": [*APART, "+policy.offload_optimizer_for_logprob=true"],
    "collector": COLLECTOR,
    "controller": [*CONTROLLER, "+async_rl.sampler={name:ready_first,max_staleness_versions:2}"],
    "windowed": [*CONTROLLER, "+async_rl.sampler={name:windowed,max_staleness_versions:2}"],
    "sglang": [GENERATION + "backend=sglang", f"+{GENERATION}sglang_cfg={{tp_size:2,mem_fraction_static:0.5}}"],
    "trtllm": [GENERATION + "backend=trtllm", f"+{GENERATION}trtllm_cfg={{max_batch_size:64,max_num_tokens:4096}}"],
    "own engine": [GENERATION + "backend=megatron"],
    "old release": ["--set", "software.nemo-rl=0.4"],
}


def example(sim):
    return sim.root / "scenarios/examples/frameworks/nemo-rl-grpo.yaml"


def imported(sim, *words):
    return sim("import", example(sim), *words).stdout


def job(sim, *words):
    return sim.resolved(imported(sim, *words))


def from_text(sim, text, *words, code=0):
    (sim.folder / "launch").write_text(text)
    return sim("import", "launch", *words, code=code)


def picked(entry, *keys):
    return tuple(entry[key] for key in keys)


def test_the_example_is_read_key_by_key(sim):
    got = job(sim)
    workload, (generate, old, ref, train) = got["workload"], (got["placement"][name] for name in got["rpcs"])
    assert picked(workload, "prompts", "samples_per_prompt", "minibatches") == (64, 8, 2)
    assert (workload["prompt_length"]["max"], workload["response_length"]["max"]) == (512, 4096 - 512)
    assert picked(generate, "dp", "memory_fraction", "max_sequences", "offload") == (8, 0.7, 1024, True)
    assert picked(train, "tp", "micro_tokens", "recompute", "gradient_precision") == (2, 8192, "full", "bf16")
    assert picked(old, "tp", "micro_tokens") == picked(ref, "tp", "micro_tokens") == (2, 16384)
    assert "caveats" not in got


@pytest.mark.parametrize(
    ("words", "limits"),
    [(["--set", "cluster.device=a100-80gb"], (256, 8192)), ([f"+{VLLM}async_engine=true"], (128, 2048))],
)
def test_vllm_has_its_own_limits(sim, words, limits):
    assert picked(job(sim, *words)["placement"]["generate"], "max_sequences", "max_batched_tokens") == limits


@pytest.mark.parametrize(
    ("words", "meshes"),
    [
        (APART, {"train": "0-3", "generate": "4-7"}),
        ([*APART, "cluster.num_nodes=3", GENERATION + "colocated.resources.gpus_per_node=8"], {"generate": "16-23"}),
        (REWARD, {"train": "0-7", "generate": "0-7", "reward": "8-9"}),
    ],
)
def test_pools_are_taken_out_of_the_cluster(sim, words, meshes):
    placement = job(sim, *words)["placement"]
    assert {name: placement[name]["mesh"] for name in meshes} == meshes


@pytest.mark.parametrize(
    ("release", "scoring"), [("0.5", ["old_log_prob", "ref_log_prob"]), ("0.6", ["old_log_prob"]), ("0.7", [])]
)
def test_passes_are_skipped_only_by_the_releases_that_can(sim, release, scoring):
    words = [ONE_STEP, "loss_fn.reference_policy_kl_penalty=0", "+loss_fn.force_on_policy_ratio=true"]
    words += ["+grpo.skip_reference_policy_logprobs_calculation=true", "--set", f"software.nemo-rl={release}"]
    assert list(job(sim, *words)["rpcs"]) == ["generate", *scoring, "train"]


@pytest.mark.parametrize(
    ("words", "stream"),
    [
        (COLLECTOR, (2, 2 * 512, "in_order", "unlimited")),
        ([*COLLECTOR, "--set", "software.nemo-rl=0.7.1"], (2, "unlimited", "in_order", "unlimited")),
        (JOBS["controller"], (2, 96 * 8, "ready", "unlimited")),
        (JOBS["windowed"], ("unlimited", 96 * 8, "ready", 2)),
    ],
)
def test_streams(sim, words, stream):
    got = job(sim, *words)["rpcs"]["generate"]["stream"]
    assert picked(got, "ahead", "concurrency", "take", "max_age", "at_sync") == (*stream, "keep")


def test_an_episode_stays_within_the_total_length(sim):
    gym = ["+env.should_use_nemo_gym=true", "+env.nemo_gym.coder.agent_max_turns=20"]
    workload = job(sim, *gym)["workload"]
    prompt, response, tool, turns = (
        workload[key]["max"] for key in ("prompt_length", "response_length", "tool_length", "turns")
    )
    assert (turns, prompt + response + (turns - 1) * tool) == (20, 4096)


@pytest.mark.parametrize(
    ("words", "caveat"),
    [
        ([MEGATRON + "tensor_model_paralel_size=4"], f"did you mean {MEGATRON}tensor_model_parallel_size?"),
        ([f"+{VLLM}enforce_eagre=true"], "it has no effect; did you mean"),
        ([f"+{GENERATION}refit_transport=nixl"], "not modelled: policy.generation.refit_transport=nixl"),
        (["+policy.dynamic_batching.enabled=true"], "sequence_packing excludes"),
        ([*COLLECTOR, VLLM + "async_engine=false"], "async_engine=true"),
        (["+loss_fn.force_on_policy_ratio=true"], "to be the whole batch"),
    ],
)
def test_caveats(sim, words, caveat):
    assert [caveat in line for line in job(sim, *words)["caveats"]] == [True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["policy.train_global_batch_size=100"], "divide the 512 sequences"),
        ([*APART, "cluster.num_nodes=2"], "whole nodes of 8 GPUs"),
        ([*APART, "cluster.gpus_per_node=4"], "training needs some"),
        (["~grpo", "+sft.max_num_steps=1"], "another kind of job"),
        (["~cluster.num_nodes"], "cluster.num_nodes: NeMo RL needs this key"),
    ],
)
def test_a_job_that_cannot_start_is_refused(sim, words, message):
    assert message in sim("import", "nemo-rl", example(sim), *words, code=2).stderr


def test_a_script_finds_its_config_from_the_root_of_its_repository(sim):
    (sim.folder / "repo/configs").mkdir(parents=True)
    (sim.folder / "repo/scripts").mkdir()
    (sim.folder / "repo/configs/job.yaml").write_text(example(sim).read_text())
    command = "uv run examples/run_grpo.py --config configs/job.yaml cluster.num_nodes=$NODES"
    for script in (f"NODES=2\n{command}", f'NODES=2\nCOMMAND="{command} +logger.name=$(date)" sbatch ray.sub'):
        (sim.folder / "repo/scripts/go.sh").write_text(script)
        assert sim.job(sim("import", "repo/scripts/go.sh").stdout) == job(sim, "cluster.num_nodes=2")


def test_ppo_has_the_values_of_its_usual_config(sim):
    got = sim.resolved(from_text(sim, "uv run examples/run_ppo.py cluster.gpus_per_node=8").stdout)
    assert list(got["rpcs"]) == ["generate", "old_log_prob", "values", "train", "train_critic"]
    assert (got["workload"]["epochs"], got["placement"]["train"]["micro_tokens"]) == (4, 4 * 16384)
    assert picked(got["placement"]["train_critic"], "micro_batch", "padded") == (4, True)
    assert sim.job(from_text(sim, sim("export", "-", "--to", "nemo-rl", scenario=got).stdout).stdout) == got


@pytest.mark.parametrize("name", JOBS)
def test_an_export_imports_as_the_same_job(sim, name):
    text = imported(sim, *JOBS[name])
    assert "cannot launch" not in sim("check", "-", scenario=text).stderr
    exported = sim("export", "-", "--to", "nemo-rl", scenario=text)
    again = from_text(sim, exported.stdout).stdout
    assert "where the plan has" not in exported.stderr
    assert sim.job(again) == sim.job(text)
    assert "would refuse" not in again


def test_a_searched_plan_exports_and_still_fits(sim):
    text = imported(sim, "grpo.num_prompts_per_step=8", "policy.train_global_batch_size=64")
    sim("search", "-", "--budget", "0.3s", "--output", "best.yaml", scenario=text)
    exported = sim("export", "best.yaml", "--to", "nemo-rl")
    again = sim.result("-", scenario=from_text(sim, exported.stdout).stdout, code=0)
    assert again["step_s"] == pytest.approx(sim.result("best.yaml")["step_s"], rel=0.01)


def test_an_engine_with_stages_gets_its_requests_in_turn(sim):
    staged = sim("export", "-", "--to", "nemo-rl", scenario=imported(sim), sets=["placement.generate.pp=2"])
    assert f"{VLLM}async_engine=True" in staged.stdout
    assert "routing" not in staged.stderr


def test_against_a_config_only_what_differs_is_printed(sim):
    words = ["export", "-", "--to", "nemo-rl", "--against", example(sim)]
    changed = sim(*words, scenario=imported(sim), sets=["placement.generate.tp=2"]).stdout
    assert changed == f"++{VLLM}tensor_parallel_size=2\n"


def test_the_reference_is_swapped_into_the_actors_buffers(sim):
    # So large a budget makes the reference's pass the peak.
    text = imported(sim, *APART)
    sets = ["calibration.nemo-rl={offload_efficiency: 0.5, cleanup_overhead: 0s}"]
    sets += ["placement.ref_log_prob.micro_tokens=65536"]
    swapped = sim.result("-", scenario=text, sets=sets)
    resident = sim.result("-", scenario=text, sets=[*sets, "placement.ref_log_prob.offload=false"])
    weights = 2 * swapped["models"]["ref"]["parameters"] / 2
    loading = swapped["rpcs"]["ref_log_prob"]["time_parts_s"]["loading"]
    assert loading == pytest.approx(3 * weights / (0.5 * 64e9), rel=0.01)
    trainers = swapped["groups"][0]
    assert trainers["peak_during"] == "ref_log_prob"
    assert trainers["by_kind"]["weights"] == pytest.approx(weights, rel=0.01)
    assert "gradients" not in trainers["by_kind"]
    assert resident["groups"][0]["peak_bytes"] - trainers["peak_bytes"] == pytest.approx(weights, rel=0.01)


def trained(sim, **placement):
    workload = {"prompts": 64, "prompt_length": 0, "response_length": 8192}
    scenario = {"framework": "nemo-rl", "cluster": {"device": "h200"}, "models": {"actor": "qwen2.5-7b"}}
    placement = {"train": {"mesh": "all", "recompute": "full"} | placement}
    return sim.result("-", scenario=scenario | {"algorithm": "sft", "workload": workload, "placement": placement})


def test_fsdp_shards_what_tp_leaves_and_splits_the_logits(sim):
    whole, split = (trained(sim, backend="fsdp", tp=tp) for tp in (1, 2))
    kinds, halves = whole["groups"][0]["by_kind"], split["groups"][0]["by_kind"]
    assert halves["weights"] == pytest.approx(4 * whole["models"]["actor"]["parameters"] / 8, rel=0.01)
    assert halves["logits"] == pytest.approx(kinds["logits"] / 2, rel=0.01)
    assert split["rpcs"]["train"]["time_parts_s"]["tp"] > 0


def test_a_chunk_leaves_the_16_bit_logits_and_their_gradient_whole(sim):
    logits = trained(sim, logits_chunk=64)["groups"][0]["by_kind"]["logits"]
    assert logits == pytest.approx(4 * 8192 * 152064, rel=0.03)


CONFIG = {
    "cluster": {"gpus_per_node": 8, "num_nodes": 1},
    "grpo": {"num_generations_per_prompt": 8, "num_prompts_per_step": 16},
    "policy": {
        "dtensor_cfg": {"enabled": True},
        "max_total_sequence_length": 1024,
        "model_name": "Qwen/Qwen2.5-1.5B",
        "note": "a(b=c) isn't a model",
        "sequence_packing": {"enabled": True, "logprob_mb_tokens": 4096, "train_mb_tokens": 2048},
        "train_global_batch_size": 128,
    },
}
AS_A_MODEL = (
    f"MasterConfig(policy={CONFIG['policy']}, cluster={CONFIG['cluster']}, "
    "grpo=GRPOConfig(num_prompts_per_step=16, num_generations_per_prompt=8, async_grpo=Async(enabled=False)))"
)


def printed_step(number, timers, extra=""):
    total = sum(timers.values())
    lines = [f"{'=' * 25} Step {number}/50 {'=' * 25}", "▶ Generating responses for batch of size 128...", extra]
    lines += ["  • Mean Generation Length: 300.0000", f"  • Total step time: {total:.2f}s"]
    lines += [f"  • {name}: {seconds:.2f}s ({100 * seconds / total:.1f}%)" for name, seconds in timers.items()]
    lines += [f"    - E2E (Samples/sec): {128 / total:.2f}", f"    - E2E (Tokens/sec): {128 * 400 / total:.2f}"]
    return "\n".join(lines)


@pytest.mark.parametrize("printed", [str(CONFIG), AS_A_MODEL])
def test_a_log_imports_and_calibrates(sim, printed):
    timers = {"generation": 6, "prepare_for_generation/total": 3, "policy_training": 2.5, "training_prep": 0.5}
    timers |= {"policy_and_reference_logprobs": 2, "logprob_inference_prep": 0.5}
    steps = [printed_step(number, timers) for number in range(1, 5)]
    steps += [printed_step(5, timers | {"validation": 60}, "▶ Starting validation at step 5...")]
    steps += [printed_step(6, timers | {"prepare_for_generation/total": 0.01})]
    log = "\n".join(["Final config:", printed, "Initializing a V1 LLM engine (v0.11.2) with config", *steps])
    text = from_text(sim, log).stdout
    assert yaml.safe_load(text)["software"]["vllm"] == "0.11.2"
    answer = sim.json("calibrate", "-", "--log", "launch", "--output", "fitted.yaml", scenario=text)
    assert answer["observations"] == 3
    measured = {name: phase["measured_s"] for name, phase in answer["phases"].items()}
    scoring = "old_log_prob + ref_log_prob"
    assert measured == pytest.approx({"generate": 6, "sync generate": 3, scoring: 2.5, "train": 3, "step": 14.5})
    workload = sim.resolved((sim.folder / "fitted.yaml").read_text())["workload"]
    assert (workload["prompt_length"], workload["response_length"]["mean"]) == (100, 300)
    assert sim.result("fitted.yaml")["step_s"] == pytest.approx(14.5, rel=0.05)


def rate_of(teraflops, percent):
    return f"  • Training FLOPS: 1.00 TFLOPS ({teraflops} TFLOPS per rank)\n  • Floating Point Utilization: {percent}%"


@pytest.mark.parametrize(
    ("signs", "device"),
    [
        ("Available KV cache memory: 40.00 GiB", "h100-80gb"),
        ("Available KV cache memory: 70.00 GiB", "h200"),
        ("Available KV cache memory: 95.41 GiB", "b200"),
        (rate_of(78.0, 25.0), "a100-80gb"),
        (rate_of(490.0, 20.0), "gb200"),
        (rate_of(197.9, 20.0) + "\nAvailable KV cache memory: 70.00 GiB", "h200"),
    ],
)
def test_a_log_tells_the_device_by_its_cache_and_its_peak_rate(sim, signs, device):
    text = from_text(sim, f"Final config:\n{CONFIG}\n{signs}\n", f"+{VLLM}gpu_memory_utilization=0.6").stdout
    assert yaml.safe_load(text)["cluster"]["device"] == device
    assert f"cluster.device: {device}" in text


@pytest.mark.parametrize(
    "override", ["max_position_embeddings:262144", "rope_scaling:{factor:2.0,original_max_position_embeddings:131072}"]
)
def test_a_job_may_raise_the_context_of_its_model(sim, override):
    assert job(sim, f"+policy.hf_config_overrides={{{override}}}")["models"]["actor"]["max_positions"] == 262144


def test_a_comment_that_cites_verl_does_not_make_a_config_of_verl(sim):
    config = yaml.safe_dump(CONFIG).replace("num_nodes: 1", "num_nodes: 1  # As actor_rollout_ref.nnodes")
    assert sim("import", "-", scenario=config).stdout.count("framework: nemo-rl") == 1
