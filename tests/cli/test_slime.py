"""slime's launches become scenarios and back, and its logs calibrate."""

import pytest
import yaml

EXAMPLE = "scenarios/examples/frameworks/slime-grpo.sh"
BASE = (
    "--hf-checkpoint /models/Qwen3-4B --rollout-batch-size 16 --n-samples-per-prompt 4 --global-batch-size 64 "
    "--rollout-max-response-len 2048"
)
SHARED = "--colocate"
APART = "--actor-num-gpus-per-node 4 --rollout-num-gpus 4"
STREAM = "--rollout-function-path slime.rollout.fully_async_rollout.generate_rollout_fully_async"
MOE = "--hf-checkpoint /models/Qwen3-30B-A3B-FP8 --expert-model-parallel-size 4 --expert-tensor-parallel-size 1"
OWN = (
    "--hf-checkpoint /models/own --num-layers 8 --hidden-size 1024 --ffn-hidden-size 4096 --num-attention-heads 16 "
    "--group-query-attention --num-query-groups 4 --vocab-size 32000 --swiglu --disable-bias-linear "
    "--num-experts 16 --moe-router-topk 4 --moe-ffn-hidden-size 512 --moe-shared-expert-intermediate-size 1024 "
    "--moe-layer-freq [0]*2+[1]*6"
)


def script(flags=SHARED, entry="train.py"):
    return f"ray job submit --no-wait -- python3 {entry} {BASE} {flags}\n"


def text_of(sim, launch, *words, **options):
    return sim("import", "slime", "-", *words, scenario=launch, **options).stdout


def imported(sim, launch, *words, **options):
    return sim.job(text_of(sim, launch, *words, **options))


def test_the_example_is_recognised_and_read_with_its_sourced_model(sim):
    done = sim("import", sim.root / EXAMPLE, "--env", "NODES=2")
    job = sim.resolved(done.stdout)
    assert (job["framework"], job["cluster"]["nodes"], job.get("caveats", [])) == ("slime", 2, [])
    assert [job["workload"][key] for key in ("prompts", "samples_per_prompt", "minibatches")] == [64, 8, 2]
    assert list(job["rpcs"]) == ["generate", "old_log_prob", "ref_log_prob", "train"]
    generate, train = job["placement"]["generate"], job["placement"]["train"]
    assert (generate["dp"], generate["tp"], generate["cuda_graph"], generate["memory_fraction"]) == (8, 2, 128, 0.7)
    assert (train["dp"], train["tp"], train["micro_tokens"], train["recompute"]) == (8, 2, 12288, "full")
    assert all(entry["offload"] for entry in job["placement"].values())


@pytest.mark.parametrize(
    ("flags", "passes"),
    [
        ("", []),
        ("--ref-load /x", []),
        ("--use-kl-loss --kl-loss-coef 0", ["ref_log_prob"]),
        ("--kl-coef 0.1", ["old_log_prob", "ref_log_prob"]),
        ("--global-batch-size 32", ["old_log_prob"]),
        ("--global-batch-size 32 --use-rollout-logprobs", []),
        ("--use-rollout-logprobs --get-mismatch-metrics", ["old_log_prob"]),
        ("--advantage-estimator gspo", ["old_log_prob"]),
        ("--use-routing-replay", ["old_log_prob"]),
        ("--use-routing-replay --use-rollout-routing-replay", []),
        ("--advantage-estimator ppo", ["old_log_prob", "values"]),
        ("--lora-rank 8", ["old_log_prob"]),
        ("--lora-rank 8 --skip-actor-forward-only", []),
    ],
)
def test_which_passes_run(sim, flags, passes):
    rpcs = imported(sim, script(f"{SHARED} {flags}"))["rpcs"]
    assert [name for name, rpc in rpcs.items() if rpc["type"] == "infer"] == passes


def test_older_releases_always_recompute_and_give_the_critic_its_own_devices(sim):
    assert "old_log_prob" in imported(sim, script(), sets=["software.slime=0.2.4"])["rpcs"]
    job = imported(sim, script(f"{APART} --advantage-estimator ppo --critic-num-gpus-per-node 2"))
    assert job["software"]["slime"] == "0.2.4"
    assert [job["placement"][rpc]["mesh"] for rpc in ("train", "train_critic", "generate")] == ["0-3", "4-5", "6-9"]


JOBS = {
    "defaults": (script(), {"train.micro_batch": 1, "train.dp_overlap": False, "generate.max_sequences": 512}),
    "context": (
        script(f"{SHARED} --context-parallel-size 2 --use-dynamic-batch-size --max-tokens-per-gpu 4096"),
        {"train.micro_tokens": 8192},
    ),
    "stages": (
        script(f"{SHARED} --pipeline-model-parallel-size 4 --decoder-last-pipeline-num-layers 6 --no-offload-train"),
        {"train.stage_layers": [10, 10, 10, 6], "train.offload": False},
    ),
    "virtual": (
        script(
            f"{SHARED} --pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 6 --entropy-coef 1e-3"
        ),
        {"train.vpp": 3, "train.entropy": True},
    ),
    "experts": (
        script(
            f"{SHARED} {MOE} --recompute-granularity selective --recompute-modules moe layernorm --moe-enable-deepep "
            "--optimizer-cpu-offload --rollout-num-gpus-per-engine 4 --sglang-moe-a2a-backend deepep "
            "--sglang-enable-dp-attention --sglang-dp-size 4 --sglang-cuda-graph-max-bs 16 --advantage-estimator gspo"
        ),
        {"train.ep": 4, "generate.ep": 4, "generate.cuda_graph": 64, "generate.precision": "fp8"},
    ),
    "own model": (script(f"{SHARED} {OWN} --use-kl-loss --overlap-grad-reduce"), {"train.dp_overlap": True}),
    "critic": (script(f"{APART} --advantage-estimator ppo"), {"train_critic.mesh": "0-3", "generate.mesh": "4-7"}),
    "critic apart": (script(f"{APART} --advantage-estimator ppo --critic-num-nodes 1"), {"train_critic.mesh": "4-7"}),
    "fsdp": (script(f"{SHARED} --train-backend fsdp --gradient-checkpointing"), {"train.recompute": "full"}),
    "ahead": (script(APART, "train_async.py"), {"generate.offload": False}),
    "stream": (script(f"{APART} {STREAM} --sglang-server-concurrency 32", "train_async.py"), {}),
    "surplus": (script(f"{SHARED} --over-sampling-batch-size 24 --partial-rollout"), {}),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_launch_imports_and_survives_an_export(sim, name):
    launch, settings = JOBS[name]
    text = text_of(sim, launch)
    job = sim.job(text)
    assert {path: job["placement"][path.split(".")[0]][path.split(".")[1]] for path in settings} == settings
    exported = sim("export", "-", "--to", "slime", scenario=text)
    assert exported.stderr == ""
    assert imported(sim, exported.stdout) == job


def test_generation_runs_ahead_as_the_entry_and_the_flags_say(sim):
    def generate(launch):
        return yaml.safe_load(text_of(sim, launch))["rpcs"]["generate"]

    assert generate(JOBS["ahead"][0])["staleness"] == 1
    assert generate(JOBS["stream"][0])["stream"] == {"ahead": "unlimited", "concurrency": 4 * 32}
    assert generate(JOBS["surplus"][0])["stream"] == {"ahead": 0.5, "concurrency": 8 * 512}
    assert generate(script(f"{SHARED} --over-sampling-batch-size 32"))["stream"]["at_sync"] == "discard"


@pytest.mark.parametrize("name", ["experts", "critic", "ahead"])
def test_a_searched_plan_exports_and_still_fits(sim, name):
    (sim.folder / "job.yaml").write_text(text_of(sim, JOBS[name][0] + "\n"))
    sim("search", "job.yaml", "--budget", "0.3s", "--output", "best.yaml")
    exported = sim("export", "best.yaml", "--to", "slime")
    assert "where the plan has" not in exported.stderr
    again = sim.result("-", code=0, scenario=text_of(sim, exported.stdout))
    assert again["step_s"] == pytest.approx(sim.result("best.yaml", code=0)["step_s"], rel=0.02)


def test_the_reference_runs_in_the_actors_weights(sim):
    job = text_of(sim, script(f"{APART} --use-kl-loss"))

    def memory_of(*sets):
        answer = sim.json("memory", "-", "--rpc", "ref_log_prob", scenario=job, sets=sets)
        return answer["rpcs"]["ref_log_prob"]["stages"][0]["total_bytes"]

    weights = 2 * sim.result("-", scenario=job)["models"]["ref"]["parameters"]
    assert memory_of("placement.ref_log_prob.offload=false") - memory_of() == pytest.approx(weights, rel=0.01)


def test_the_flags_give_the_shape_where_the_name_does_not(sim):
    actor = imported(sim, script(f"{SHARED} {OWN}"))["models"]["actor"]
    sizes = {"layers": 8, "kv_heads": 4, "experts": 16, "top_k": 4, "shared_experts": 2, "dense_layers": 2}
    assert {key: actor[key] for key in sizes} == sizes
    assert actor["tied_embeddings"]
    misnamed = text_of(sim, script(f"{SHARED} {OWN} --hf-checkpoint /models/Qwen3-4B"))
    assert "other sizes" in misnamed
    assert sim.job(misnamed)["models"]["actor"]["hidden"] == 1024
    cut = "--num-layers 4 --hidden-size 2560 --ffn-hidden-size 9728 --num-attention-heads 32 --group-query-attention"
    actor = imported(sim, script(f"{SHARED} {cut} --num-query-groups 8"))["models"]["actor"]
    assert (actor["layers"], actor["vocab"]) == (4, 151936)


def test_a_custom_config_overrides_the_flags_and_a_missing_one_is_named(sim):
    (sim.folder / "run.sh").write_text(script(f"{SHARED} --custom-config-path more.yaml"))
    assert "more.yaml, which is missing" in sim("import", "run.sh", code=2).stderr
    (sim.folder / "more.yaml").write_text("n_samples_per_prompt: 8\nmy_threshold: 0.5\n")
    job = sim.resolved(sim("import", "run.sh").stdout)
    assert (job["workload"]["samples_per_prompt"], job.get("caveats", [])) == (8, [])


@pytest.mark.parametrize(
    ("flags", "caveat"),
    [
        ("--tensor-model-paralel-size 2", "did you mean --tensor-model-parallel-size?"),
        ("--n_samples_per_prompt 2", "did you mean --n-samples-per-prompt?"),
        ("--sglang-mem-fraction-statc 0.5", "did you mean --sglang-mem-fraction-static?"),
        ("--sglang-page-size 64", "not modelled: --sglang-page-size=64"),
        ("--update-weights-interval 4", "not modelled: --update-weights-interval=4"),
        ("--num-steps-per-rollout 2", "makes --global-batch-size 32, not 64"),
        ("--sglang-dp-size 2 --rollout-num-gpus-per-engine 2", "needs --sglang-enable-dp-attention"),
        ("--max-tokens-per-gpu 4096", "no effect without --use-dynamic-batch-size"),
        ("--use-tis false", "belongs to no flag"),
    ],
)
def test_nothing_is_passed_over_in_silence(sim, flags, caveat):
    (only,) = sim.resolved(text_of(sim, script(f"{SHARED} --wandb-key $(cat key) {flags}")))["caveats"]
    assert caveat in only


@pytest.mark.parametrize(
    ("launch", "error"),
    [
        (script(""), "needs this flag, or --colocate"),
        (script(f"{SHARED} --debug-train-only"), "only trains"),
        (script(f"{SHARED} --global-batch-size 128"), "64 sequences of a rollout"),
        (script(f"{SHARED} --use-dynamic-batch-size"), "needs --max-tokens-per-gpu"),
        (script(f"{SHARED} $(cat more)"), "an argument of the launch depends on '$(cat more)'"),
        ("source models/gone.sh\n" + script(SHARED + " ${MODEL_ARGS[@]}"), "'models/gone.sh', which is sourced"),
        ("if nvidia-smi; then X=(--offload); fi\n" + script(APART + ' "${X[@]}"'), "offload depends on"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_refusal_names_its_cause(sim, launch, error):
    assert error in sim("import", "slime", "-", scenario=launch, code=2).stderr


def log_of(generate, train, waited=None):
    """Prints six steps as slime does. The first warms up, the fourth saves, and the fifth follows an evaluation."""
    lines = [f"Running entrypoint for job raysubmit_1: python3 train.py {BASE} {SHARED} --global-batch-size 32"]
    for step in range(6):
        more = 100.0 if step in (0, 3, 4) else 0.0
        lengths = {"rollout/response_len/mean": 900.0, "rollout/response_len/max": 2048, "rollout/truncated_ratio": 0.1}
        timers = {"sleep": 1.0, "update_weights": 2.0, "wake_up": 0.5, "log_probs": 3.0, "actor_train": train}
        timers |= {"train": train + 3.5, "train_wait": (waited or generate) + 4 + more}
        timers |= {"save_model": more} if step == 3 else {}
        dicts = [
            ("RolloutManager", "perf", lengths | {"perf/rollout_time": generate}),
            ("MegatronTrainRayActor", "rollout", {"rollout/response_lengths": 900.0, "rollout/total_lengths": 1050.0}),
            ("MegatronTrainRayActor", "perf", {f"perf/{name}_time": seconds for name, seconds in timers.items()}),
            *([("RolloutManager", "eval", {"eval/math": 0.5})] if step == 3 else []),
        ]
        lines += [f"\033[36m({who} pid=7)\033[0m [10:00:00] a.py:1 - {kind} {step}: {one}" for who, kind, one in dicts]
    return "\n".join(lines) + "\n"


def test_a_log_imports_and_calibrates(sim):
    (sim.folder / "run.log").write_text(log_of(generate=20.0, train=7.0))
    sim("import", "run.log", "--output", "job.yaml")
    done = sim("calibrate", "job.yaml", "--log", "run.log", "--output", "fitted.yaml")
    assert "Fitting 3 steps" in done.stderr
    workload = yaml.safe_load((sim.folder / "fitted.yaml").read_text())["workload"]
    assert (workload["prompt_length"]["mean"], workload["response_length"]["mean"]) == (150, 900)
    assert sim.result("fitted.yaml")["step_s"] == pytest.approx(20 + 4 + 7 + 3.5, rel=0.05)


def test_a_log_of_prompts_above_the_assumed_cap_calibrates_to_them(sim):
    (sim.folder / "run.log").write_text(log_of(generate=20.0, train=7.0).replace("1050.0", "3400.0"))
    sim("calibrate", "--log", "run.log", "--output", "fitted.yaml")
    workload = yaml.safe_load((sim.folder / "fitted.yaml").read_text())["workload"]
    assert workload["prompt_length"] == {"mean": 2500, "max": 5000}


def test_a_trainer_that_waits_less_than_generation_takes_is_seen_to_run_beside_it(sim):
    (sim.folder / "run.log").write_text(log_of(generate=20.0, train=7.0, waited=7.0))
    (sim.folder / "job.yaml").write_text(text_of(sim, script(f"{APART} --global-batch-size 32")))
    assert "rpcs.generate.stream" in sim("calibrate", "job.yaml", "--log", "run.log", "--output", "fitted.yaml").stderr


ECHOED = f"""+ ROLLOUT_ARGS=(--rollout-batch-size "$BATCH" --rollout-shuffle)
+ RUNTIME='{{
  "env_vars": {{}}
}}'
+ ray job submit '--runtime-env-json={{
  "env_vars": {{"NOTE": "it'\\''s", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}}
}}' -- python3 train.py {BASE} {SHARED}
(RolloutManager pid=7) First rollout sample: ['A car goes 5 miles. How far isn't it?']
"""


def test_the_echo_of_a_launch_follows_its_arrays_and_runs_over_lines(sim):
    echoed = imported(sim, ECHOED)
    assert echoed["placement"]["train"].pop("expandable_segments")
    written = imported(sim, script())
    written["placement"]["train"].pop("expandable_segments")
    assert echoed == written


@pytest.mark.parametrize(
    ("timers", "release", "has_pass"),
    [({}, "0.3.1", False), ({"log_probs": 1}, "0.2.4", True), ({"log_probs": 1, "total_train": 9}, "0.1", True)],
)
def test_a_log_tells_the_release_by_its_timers_and_the_device_by_its_memory(sim, timers, release, has_pass):
    perf = {f"perf/{name}_time": seconds for name, seconds in ({"ref_log_probs": 1} | timers).items()}
    memory = {"gpu": "0", "total_GB": 139.81, "host_total_GB": 2015.5}
    job = sim.resolved(text_of(sim, f"{ECHOED}Memory-Usage before offload model: {memory}\nperf 0: {perf}\n"))
    assert (job["software"]["slime"], "old_log_prob" in job["rpcs"]) == (release, has_pass)
    assert job["cluster"]["device"]["preset"] == "h200"


def table_of(**arguments):
    """Prints the arguments as Megatron does, among values that slime fills in."""
    usual = {"hf_checkpoint": "/models/Qwen3-4B", "rollout_batch_size": 16, "n_samples_per_prompt": 4, "fp8": None}
    usual |= {"global_batch_size": 32, "rollout_max_response_len": 2048, "critic_num_nodes": 1, "load": ""}
    usual |= {"debug_train_only": False, "use_kl_loss": False, "rollout_max_context_len": 4096}
    usual |= {"rollout_max_prompt_len": 4095, "main_params_dtype": "torch.float32"}
    rows = [f"  {name} {'.' * (48 - len(name))} {value}" for name, value in sorted((usual | arguments).items())]
    return "\n".join([f"{'-' * 24} arguments {'-' * 24}", *rows, f"{'-' * 20} end of arguments {'-' * 21}\n"])


@pytest.mark.parametrize(
    ("arguments", "flags", "entry", "waited"),
    [
        (
            {"colocate": True, "offload_train": False, "offload_rollout": True, "fp8": "e4m3", "use_kl_loss": True},
            f"{SHARED} --no-offload-train --fp8-format e4m3 --use-kl-loss",
            "train.py",
            None,
        ),
        (
            {"actor_num_gpus_per_node": 4, "rollout_num_gpus": 4, "attention_backend": "AttnBackend.unfused"},
            f"{APART} --attention-backend unfused",
            "train_async.py",
            7.0,
        ),
    ],
)
def test_a_log_without_its_command_imports_from_its_table(sim, arguments, flags, entry, waited):
    log = table_of(**arguments) + log_of(generate=20.0, train=7.0, waited=waited).partition("\n")[2]
    text = sim("import", "-", scenario=log).stdout
    assert "table of arguments" in text
    assert sim.job(text) == imported(sim, script(f"{flags} --global-batch-size 32", entry))


def test_a_log_that_tells_no_settings_is_refused(sim):
    steps = log_of(generate=20.0, train=7.0).partition("\n")[2]
    assert "import the launch script" in sim("import", "-", scenario=steps, code=2).stderr
    assert "cut short" in sim("import", "-", scenario=table_of().rpartition("end of")[0], code=2).stderr


def test_miles_shares_the_actors_devices_with_its_critic_and_its_colocated_engines(sim):
    flags = f"{SHARED} --lora-rank 8 --advantage-estimator ppo --rollout-num-gpus 16"
    assert {entry["mesh"] for entry in imported(sim, script(flags))["placement"].values()} == {"0-7"}


@pytest.mark.parametrize(
    ("flags", "ahead", "concurrency"),
    [("", 3, 64), ("--async-max-concurrent-samples 34 --async-data-buffer-capacity-factor 1", 1.5, 32)],
)
def test_the_stream_of_miles_is_bounded(sim, flags, ahead, concurrency):
    stream = imported(sim, script(f"{APART} --fully-async {flags}", "train_async.py"))["rpcs"]["generate"]["stream"]
    assert (stream["ahead"], stream["concurrency"]) == (ahead, concurrency)


@pytest.mark.parametrize(
    ("name", "precision"), [("Kimi-K2-Instruct", "fp8"), ("Kimi-K2-Thinking", "int4"), ("Kimi-K2-Thinking-fp8", "fp8")]
)
def test_the_engine_has_the_format_in_which_its_checkpoint_is_published(sim, name, precision):
    job = imported(sim, script(f"{SHARED} --hf-checkpoint /models/{name}"))
    assert job["placement"]["generate"]["precision"] == precision
