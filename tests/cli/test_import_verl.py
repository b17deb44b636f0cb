"""verl's settings, in each form that they come in, become the scenario that one would write by hand."""

import json
import pprint

import pytest
import yaml

BASE = {
    "algorithm.adv_estimator": "grpo",
    "actor_rollout_ref.model.path": "Qwen/Qwen2.5-7B-Instruct",
    "data.train_batch_size": 512,
    "data.max_prompt_length": 1024,
    "data.max_response_length": 3072,
    "actor_rollout_ref.rollout.n": 8,
    "actor_rollout_ref.actor.ppo_mini_batch_size": 128,
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu": 4,
    "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu": 16,
    "trainer.nnodes": 2,
}
WORDS = [f"{key}={value}" for key, value in BASE.items()]
ACTOR = "actor_rollout_ref.actor."
MODEL = "actor_rollout_ref.model."
ROLLOUT = "actor_rollout_ref.rollout."
MEGATRON = f"model_engine=megatron {ACTOR}megatron.tensor_model_parallel_size=2"
OVERRIDE = f"+{ACTOR}megatron.override_transformer_config."
REWARD = "reward.reward_model."
FSDP2 = f"{ACTOR}strategy=fsdp2"
REFERENCE = f"{ACTOR}use_kl_loss=True"
CRITIC = "algorithm.adv_estimator=gae critic.model.path=Qwen/Qwen2.5-1.5B"
EXPANDABLE = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
JOBS = {
    "plain": ("", {"placement.train.backend": "fsdp", "placement.train.micro_batch": 4, "workload.minibatches": 4}),
    "reference": (
        f"{ACTOR}use_kl_loss=True actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu=32",
        {"placement.ref_log_prob.micro_batch": 32, "rpcs.ref_log_prob.model": "ref"},
    ),
    "ppo": (
        "algorithm.adv_estimator=gae critic.model.path=Qwen/Qwen2.5-1.5B critic.ppo_micro_batch_size_per_gpu=8",
        {"models.critic.hidden": 1536, "models.critic.head": "value", "placement.values.micro_tokens": 32768},
    ),
    "the critic's one budget": (
        f"{CRITIC} critic.use_dynamic_bsz=True critic.ppo_max_token_len_per_gpu=5000 "
        "+critic.ppo_infer_max_token_len_per_gpu=9000",
        {"placement.train_critic.micro_tokens": 9000, "placement.values.micro_tokens": 9000},
    ),
    "counts in the critic's engine": (
        f"{CRITIC} +critic.fsdp.use_dynamic_bsz=False +critic.fsdp.micro_batch_size_per_gpu=2 "
        "+critic.fsdp.infer_micro_batch_size_per_gpu=8",
        {"placement.train_critic.micro_batch": 2, "placement.values.micro_batch": 8},
    ),
    "ulysses": (
        f"{ACTOR}ulysses_sequence_parallel_size=4 {ACTOR}use_dynamic_bsz=True {ACTOR}ppo_max_token_len_per_gpu=3000",
        {"placement.train.cp": 4, "placement.train.micro_tokens": 12000, "placement.old_log_prob.micro_tokens": 12000},
    ),
    "lora": (
        f"{MODEL}lora_rank=16 {ACTOR}use_kl_loss=True",
        {"models.actor.lora_rank": 16, "rpcs.ref_log_prob.model": "actor", "placement.ref_log_prob.entropy": False},
    ),
    "uneven stages": (
        f"{MEGATRON} {ACTOR}megatron.pipeline_model_parallel_size=4 {OVERRIDE}num_layers_in_last_pipeline_stage=4",
        {"placement.train.dp": 2, "placement.train.stage_layers": [8, 8, 8, 4]},
    ),
    "experts": (
        f"{MEGATRON} {MODEL}path=Qwen/Qwen3-30B-A3B {ACTOR}megatron.expert_model_parallel_size=8 "
        f"{ACTOR}megatron.expert_tensor_parallel_size=1 {OVERRIDE}recompute_granularity=full",
        {"placement.train.ep": 8, "placement.train.etp": 1, "placement.train.recompute": "full"},
    ),
    "deepep": (
        f"{MEGATRON} {MODEL}path=Qwen/Qwen3-30B-A3B {ACTOR}megatron.expert_model_parallel_size=8 "
        f"{ACTOR}use_kl_loss=True {OVERRIDE}moe_enable_deepep=True {OVERRIDE}moe_token_dispatcher_type=flex",
        {"calibration.verl.dispatches_by_domain": 1},
    ),
    "sync bucket": (
        f"{ROLLOUT}checkpoint_engine.update_weights_bucket_megabytes=512",
        {"calibration.verl.sync_bucket": "512MiB"},
    ),
    "fsdp's attention": (
        f"+{MODEL}override_config.attn_implementation=flash_attention_3",
        {"calibration.verl.fsdp_uses_flash2": 0},
    ),
    "megatron's attention": (
        f"{MEGATRON} {OVERRIDE}attention_backend=fused",
        {"calibration.verl.megatron_uses_flash2": 0},
    ),
    "one step off": (
        "rollout.nnodes=1 rollout.n_gpus_per_node=8",
        {
            "cluster.nodes": 3,
            "placement.generate.mesh": "16-23",
            "rpcs.generate.staleness": 1,
            "placement.train.expandable_segments": False,
        },
    ),
    "reward model": (
        f"{REWARD}enable=True {REWARD}model_path=Qwen/Qwen3-4B {REWARD}enable_resource_pool=True {REWARD}nnodes=1",
        {"models.reward.head": "value", "placement.reward.mesh": "16-23", "placement.reward.backend": "vllm"},
    ),
    "remax": ("algorithm.adv_estimator=remax", {"rpcs.generate_baseline.workload.samples_per_prompt": 1}),
    "offload policy": (
        f"{FSDP2} {REFERENCE} {ACTOR}fsdp_config.offload_policy=True",
        {"placement.train.cpu_optimizer": True, "placement.ref_log_prob.fsdp_version": 2},
    ),
    "a strategy for each model": (
        f"{FSDP2} {REFERENCE} actor_rollout_ref.ref.strategy=fsdp algorithm.adv_estimator=gae",
        {f"placement.{rpc}.fsdp_version": n for rpc, n in (("train", 2), ("ref_log_prob", 1), ("values", 1))},
    ),
    "a 16-bit reference": (
        f"{REFERENCE} actor_rollout_ref.ref.fsdp_config.model_dtype=bfloat16",
        {"placement.ref_log_prob.master_precision": "bf16", "placement.train.master_precision": "fp32"},
    ),
    "entropy loss": (f"{ACTOR}entropy_coeff=0.001", {"placement.train.entropy": True}),
    "activation offload": (f"{MODEL}enable_activation_offload=True", {"placement.train.activation_offload": True}),
    "vllm's graphs": (f"{ROLLOUT}cudagraph_capture_sizes='[8, 100, 16]'", {"placement.generate.cuda_graph": 100}),
    "vllm in step": (
        f"+{ROLLOUT}engine_kwargs.vllm.async_scheduling=False",
        {"placement.generate.async_scheduling": False},
    ),
    "sglang in step": (
        f"{ROLLOUT}name=sglang +{ROLLOUT}engine_kwargs.sglang.disable_overlap_schedule=True",
        {"placement.generate.async_scheduling": False},
    ),
    "overlapped gradients": (
        f"{MEGATRON} +{ACTOR}megatron.override_ddp_config.overlap_grad_reduce=True",
        {"placement.train.dp_overlap": True},
    ),
    "sglang's graphs": (
        f"{ROLLOUT}name=sglang +{ROLLOUT}engine_kwargs.sglang.cuda_graph_max_bs=48",
        {"placement.generate.cuda_graph": 48},
    ),
    "16-bit gradients": (
        f"{MEGATRON} {ACTOR}optim.main_grads_dtype=bf16 {ACTOR}optim.use_precision_aware_optimizer=True",
        {"placement.train.gradient_precision": "bf16"},
    ),
}
OLDER_JOBS = {
    "tiled mlp": ("0.7.1", f"{FSDP2} {REFERENCE} {MODEL}tiled_mlp.enabled=True", "placement.train.mlp_chunk", 4096),
    "16-bit weights": ("0.5", f"+{ACTOR}fsdp_config.model_dtype=bf16", "placement.train.master_precision", "bf16"),
    "16-bit gradients": (
        "0.8",
        f"{MEGATRON} +{ACTOR}megatron.override_ddp_config.grad_reduce_in_fp32=False",
        "placement.train.gradient_precision",
        "bf16",
    ),
    "entropy": ("0.7", f"{ACTOR}calculate_entropy=True", "placement.train.entropy", True),
    "no entropy on megatron": ("0.7", f"{MEGATRON} {ACTOR}calculate_entropy=True", "placement.train.entropy", False),
    "allocator": ("0.5", EXPANDABLE, "placement.train.expandable_segments", True),
}


def script(more=""):
    return " \\\n  ".join(["python3 -m verl.trainer.main_ppo", *WORDS, more]) + "\n"


def tree():
    root = {}
    for key, value in BASE.items():
        *path, last = key.split(".")
        node = root
        for part in path:
            node = node.setdefault(part, {})
        node[last] = value
    return root


def imported(sim, text, *flags, **options):
    return sim.job(sim("import", "verl", "-", *flags, scenario=text, **options).stdout)


def at(document, path):
    for key in path.split("."):
        document = document[key]
    return document


@pytest.mark.parametrize("job", JOBS)
def test_a_job_imports_and_comes_back_from_an_export(sim, job):
    more, expected = JOBS[job]
    first = imported(sim, script(more))
    assert {path: at(first, path) for path in expected} == expected
    exported = sim("export", "-", "--to", "verl", scenario=first)
    assert "warning" not in exported.stderr
    assert imported(sim, exported.stdout) == first


@pytest.mark.parametrize("job", OLDER_JOBS)
def test_a_job_of_an_older_release_comes_back_at_that_release(sim, job):
    release, more, path, expected = OLDER_JOBS[job]
    first = imported(sim, script(more), "--verl-version", release)
    assert (first["software"]["verl"], at(first, path)) == (release, expected)
    exported = sim("export", "-", "--to", "verl", scenario=first)
    assert not exported.stderr
    assert imported(sim, exported.stdout, "--verl-version", release) == first


def test_16_bit_master_weights_take_eight_bytes_a_parameter(sim):
    one_device = f"trainer.nnodes=1 trainer.n_gpus_per_node=1 {ROLLOUT}tensor_model_parallel_size=1"
    job = sim("import", "verl", "-", scenario=script(f"{one_device} {ACTOR}fsdp_config.model_dtype=bf16")).stdout
    assert "model_dtype" not in job
    held = sim.json("memory", "-", "--rpc", "train", scenario=job, code=(0, 3))["rpcs"]["train"]["stages"][0]["by_kind"]
    assert held["weights"] + held["gradients"] + held["optimizer"] == pytest.approx(8 * 7.616e9, rel=0.001)


@pytest.mark.parametrize(
    ("more", "key", "usual"),
    [
        (f"{ACTOR}fsdp_config.offload_policy=True", "cpu_optimizer", False),
        (f"{ACTOR}fsdp_config.offload_policy=True", "offload", False),
        (f"{MODEL}tiled_mlp.enabled=True", "mlp_chunk", "off"),
        (f"{ACTOR}optim.main_grads_dtype=bf16 {MEGATRON}", "gradient_precision", "fp32"),
    ],
)
def test_a_setting_that_verl_ignores_is_left_out_with_a_note(sim, more, key, usual):
    job = sim("import", "verl", "-", scenario=script(more)).stdout
    assert sim.resolved(job)["placement"]["train"][key] == usual
    assert f"{more.partition('=')[0]} is left out" in job


@pytest.mark.parametrize(
    ("before", "expands"),
    [
        (f"export {EXPANDABLE}\n", True),
        (f"{EXPANDABLE}\nexport PYTORCH_CUDA_ALLOC_CONF\n", True),
        (f"{EXPANDABLE} ", True),
        (f"env {EXPANDABLE} ", True),
        (f"{EXPANDABLE}\n", False),
        (f"export {EXPANDABLE}\nunset PYTORCH_CUDA_ALLOC_CONF\n", False),
    ],
)
def test_the_allocator_gets_only_what_reaches_the_launch(sim, before, expands):
    job = imported(sim, before + script(), "--verl-version", "0.5")
    assert job["placement"]["train"]["expandable_segments"] == expands


def test_the_release_is_written_only_where_it_is_told(sim):
    plain = sim("import", "verl", "-", scenario=script())
    assert ("software" in yaml.safe_load(plain.stdout), plain.stderr) == (False, "")
    beyond = sim("import", "verl", "-", "--verl-version", "0.10", scenario=script())
    assert ("software" in yaml.safe_load(beyond.stdout), beyond.stderr) == (False, "")
    printed = tree() | {"ray_kwargs": {"timeline_json_file": None}}
    assert imported(sim, pprint.pformat(printed)) == imported(sim, script(), "--verl-version", "0.6")
    assert imported(sim, script(), sets=["software.verl=0.4"]) == imported(sim, script(), "--verl-version", "0.4")


def test_the_attention_kernel_follows_the_version_and_an_odd_one_is_listed(sim):
    assert "calibration" not in imported(sim, script(MEGATRON), "--verl-version", "0.6")
    assert imported(sim, script(MEGATRON), "--verl-version", "0.5")["calibration"]["verl"]["megatron_uses_flash2"] == 0
    printed = tree()
    printed["actor_rollout_ref"]["actor"]["strategy"] = "megatron"
    assert imported(sim, pprint.pformat(printed))["calibration"]["verl"]["megatron_uses_flash2"] == 0
    critic = f"{JOBS['ppo'][0]} +critic.model.override_config.attn_implementation=flash_attention_3"
    for more in (f"+{MODEL}override_config.attn_implementation=eager", critic):
        text = sim("import", "verl", "-", scenario=script(more)).stdout
        assert "attn_implementation" in text.partition("Not modelled")[2]
        assert "flash2" not in text


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(WORDS),
        f"Traceback\nError executing job with overrides: {WORDS}\nValueError: no",
        "started\n+ python3 -m verl.trainer.main_ppo " + " ".join(WORDS) + "\nit's running (",
        yaml.safe_dump(tree()),
        json.dumps(tree()),
        "".join(f"\033[36m(TaskRunner pid=7)\033[0m {line}\n" for line in pprint.pformat(tree()).splitlines()),
        script().replace("\n", "\r\n"),
    ],
    ids=["list", "crash", "echoed", "yaml", "json", "printed", "crlf"],
)
def test_every_form_gives_the_same_scenario(sim, text):
    assert imported(sim, text) == imported(sim, script())


def test_importing_runs_nothing_and_writes_only_its_output(sim):
    traps = "touch a; $(touch b); `touch c`; echo x > d; eval 'touch e'; bash -c 'touch f'; cat <(touch g)\n"
    (sim.folder / "run.sh").write_text(traps + "source other.sh\n" + script("trainer.experiment_name=$(touch h)"))
    (sim.folder / "other.sh").write_text("touch i\n")
    sim("import", "verl", "run.sh", "--output", "job.yaml")
    assert {path.name for path in sim.folder.iterdir()} == {"run.sh", "other.sh", "job.yaml"}


def test_an_unknown_value_is_an_error_only_where_it_matters(sim):
    text = "GPUS=$(nvidia-smi -L | wc -l)\n" + script("trainer.n_gpus_per_node=$GPUS")
    error = sim("import", "verl", "-", scenario=text, code=2).stderr
    assert "<stdin>:1:" in error
    assert "--env GPUS=" in error
    assert imported(sim, text, "--env", "GPUS=4")["cluster"]["devices_per_node"] == 4
    assert "no effect" in sim("import", "verl", "-", "--env", "GPUS=4", scenario=script(), code=2).stderr


def test_a_script_gets_its_arguments(sim):
    text = '[ "$#" -lt 1 ] && exit 1\nnodes=$1; shift\n' + script('trainer.nnodes=$nodes "$@"')
    job = imported(sim, text, "4", "data.train_batch_size=256")
    assert (job["cluster"]["nodes"], job["workload"]["prompts"]) == (4, 256)
    assert "arguments" in sim("import", "verl", "-", scenario=text, code=2).stderr
    assert "takes no arguments" in sim("import", "verl", "-", "a.b=1", scenario=script(), code=2).stderr


def test_it_lists_what_it_assumes_and_what_it_leaves_out(sim):
    text = f"export {EXPANDABLE},max_split_size_mb:256\n" + script(f"{MODEL}use_liger=True {ACTOR}optim.lr=1e-6")
    plain = sim("import", "verl", "-", scenario=text).stdout
    for listed in ("cluster.device: h100", "workload.response_length.mean", "use_liger=True", "max_split_size_mb:256"):
        assert listed in plain
    assert "optim.lr" not in plain
    told = sim("import", "verl", "-", scenario=text, sets=["cluster.device=h200", "workload.response_length.mean=700"])
    assert "#   cluster.device" not in told.stdout
    assert "#   workload.response_length.mean" not in told.stdout
    assert sim.resolved(told.stdout)["workload"]["response_length"]["mean"] == 700


def test_defaults_follow_the_version(sim):
    assert imported(sim, script())["placement"]["generate"]["cuda_graph"]
    assert not imported(sim, script(), "--verl-version", "0.4")["placement"]["generate"]["cuda_graph"]


def test_the_model_keeps_its_path_and_takes_its_shape_from_a_config(sim):
    folder = sim.root / "scenarios/examples/small-moe"
    job = imported(sim, script(f"{MODEL}path={folder} {ROLLOUT}tensor_model_parallel_size=1"))
    assert job["models"]["actor"]["hidden"] == json.loads((folder / "config.json").read_text())["hidden_size"]
    for one, path in ((job, folder), (imported(sim, script()), BASE[f"{MODEL}path"])):
        assert f"model.path={path} " in sim("export", "-", "--to", "verl", scenario=one).stdout


def test_supervised_training_takes_its_devices_from_torchrun(sim):
    text = "torchrun --nnodes 2 --nproc-per-node=4 -m verl.trainer.sft_trainer model.path=Qwen/Qwen3-4B engine=fsdp"
    job = imported(sim, f"{text} engine.ulysses_sequence_parallel_size=2 data.max_length=2048")
    assert list(job["rpcs"]) == ["train"]
    assert (job["placement"]["train"]["dp"], job["placement"]["train"]["micro_tokens"]) == (4, 16384)
    assert job["workload"]["response_length"]["max"] == 2048


def test_a_teacher_gets_a_pool_of_its_own(sim):
    teacher = "distillation.teacher_models.teacher_model.model_path=Qwen/Qwen3-32B"
    job = imported(sim, script(f"distillation.enabled=True distillation.nnodes=1 {teacher}"))
    assert job["placement"]["teacher"]["mesh"] == "16-23"
    assert "teacher" in job["rpcs"]["train"]["after"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (script(f"{ROLLOUT}disaggregation.enabled=True"), "disaggregated prefill"),
        (script("model_engine=torchtitan"), "torchtitan"),
        (script(f"{MODEL}path=acme/Mystery-9B"), "Mystery-9B"),
        (script("data.train_batch_size=many"), "data.train_batch_size"),
        (script(f"{ACTOR}ppo_mini_batch_size=100"), "does not divide"),
        (script(f"{ACTOR}fsdp_config.model_dtype=int4"), "expected fp32, bf16 or fp16"),
        (script(f"{ROLLOUT}cudagraph_capture_sizes=64"), "expected a list"),
        ("echo hello\n", "nothing here launches verl"),
        ("$LAUNCHER data.train_batch_size=64\n", "add --env LAUNCHER=VALUE"),
        ("a=xx\n" + "a=$a$a\n" * 60 + script(), "launch script"),
        ("f() { f; }; f\n" + script(), "too deeply"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_refusal_names_its_cause(sim, text, cause):
    assert cause in sim("import", "verl", "-", scenario=text, code=2, timeout=60).stderr
