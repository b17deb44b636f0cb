"""prime-rl's configs, export and logs."""

import json

import pytest
import yaml

BASE = """
seq_len = 4096
[model]
name = "Qwen/Qwen3-4B"
[deployment]
num_train_gpus = 4
num_infer_gpus = 2
[orchestrator]
batch_size = 64
group_size = 4
[orchestrator.train.sampling]
max_completion_tokens = 512
[inference]
"""
NODES = """
model.name = "Qwen/Qwen3-30B-A3B"
deployment = { type = "multi_node", num_train_nodes = 2, num_infer_nodes = 1, num_infer_replicas = 2 }
[slurm]
[orchestrator]
[inference]
"""
AGENT = "--orchestrator.train.source.0.env.agent."
EP = "--inference.vllm.enable-expert-parallel"


def imported(sim, flags="", config=BASE, **options):
    (sim.folder / "rl.toml").write_text(config)
    return sim("import", "rl.toml", "--", *flags.split(), **options)


def job_of(sim, flags="", config=BASE):
    return sim.job(imported(sim, flags, config).stdout)


def caveats_of(sim, flags="", config=BASE):
    return "\n".join(yaml.safe_load(imported(sim, flags, config).stdout)["caveats"])


def has(entry, expected):
    return {key: entry.get(key) for key in expected} == expected


def test_the_defaults_stream_and_save_memory(sim):
    job = job_of(sim)
    assert (job["framework"], list(job["rpcs"])) == ("prime-rl", ["generate", "train"])
    assert has(job["workload"], {"prompts": 16, "samples_per_prompt": 4, "minibatches": 1})
    assert job["workload"]["response_length"]["max"] == 512
    assert has(job["rpcs"]["generate"]["stream"], {"ahead": 17, "concurrency": 1024, "max_age": 8, "at_sync": "keep"})
    assert has(job["placement"]["generate"], {"mesh": "0-1", "dp": 2, "max_sequences": 1024, "max_model_len": 40960})
    saving = {"recompute": "full", "activation_offload": True, "offload": ["optimizer"], "logits_chunk": 8192}
    assert has(job["placement"]["train"], {"mesh": "2-5", "backend": "fsdp", "micro_tokens": 4096} | saving)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--no-trainer.model.ac", {"recompute": "full"}),
        (
            "--trainer.model.ac None --no-trainer.model.ac-offloading",
            {"recompute": "none", "activation_offload": False},
        ),
        ("--trainer.model.ac.freq 5", {"recompute": 8}),
        ("--trainer.model.ac.mode selective --trainer.model.ac.targets norm mlp", {"recompute": ["norm", "mlp"]}),
        ("--trainer.model.cp=2 --trainer.model.cp-style ulysses", {"cp": 2, "dp": 2, "cp_mode": "ulysses"}),
        ("--trainer.model.dp-replicate 2 --no-trainer.model.reshard-after-forward", {"shard_size": 2, "zero": 2}),
        ("--no-trainer.model.optim-cpu-offload --trainer.model.full-offload", {"cpu_optimizer": True}),
        ('--trainer.model {"optimization_dtype":"bfloat16"}', {"master_precision": "bf16"}),
        ("--trainer.model.quantization.type fp8", {"precision": "fp8"}),
        ("--model.name Qwen/Qwen3-30B-A3B", {"ep": 4}),
    ],
)
def test_the_trainers_keys(sim, flags, expected):
    assert has(job_of(sim, flags)["placement"]["train"], expected)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--inference.vllm.tensor-parallel-size 4", {"mesh": "0-15", "dp": 4, "tp": 4, "ep": 1}),
        (f"{EP} --inference.vllm.data-parallel-size 8", {"dp": 2, "tp": 8, "ep": 8, "attention_dp": True}),
        ("--model.name Qwen/Qwen3-30B-A3B-FP8", {"dp": 16, "precision": "fp8"}),
    ],
)
def test_engines_on_several_nodes(sim, flags, expected):
    job = job_of(sim, flags, NODES)
    assert has(job["placement"]["generate"], expected)
    assert has(job["placement"]["train"], {"mesh": "16-31", "ep": 8})


def test_an_episodes_parts_add_up_to_a_sequence(sim):
    workload = job_of(sim, f"{AGENT}max-turns 3")["workload"]
    caps = [workload[key]["max"] for key in ("turns", "prompt_length", "response_length", "tool_length")]
    assert caps == [3, 1024, 3 * 512, (4096 - 1024 - 3 * 512) // 2]
    assert job_of(sim, f"{AGENT}harness.id bash")["workload"]["turns"]["max"] == 16
    assert job_of(sim, f"{AGENT}harness.id null")["workload"]["turns"] == 1


def test_files_merge_in_order_and_flags_win_wherever_they_stand(sim):
    (sim.folder / "job").mkdir()
    (sim.folder / "job/a.toml").write_text(BASE + "[[orchestrator.train.source]]\nenv.agent.max_turns = 3\n")
    (sim.folder / "job/b.toml").write_text("batch_size = 32\ngroup_size = 2\n[[train.source]]\nname = 'one turn'\n")
    (sim.folder / "job/run.sh").write_text(
        "conda activate rl\nuv run inference @ other.toml &\n"
        'uv run rl --orchestrator.group-size "${N:-16}" @ a.toml --orchestrator @ b.toml "$@"\n'
    )
    job = sim.job(sim("import", "job/run.sh", "--env", "N=8", "--", "--trainer.model.lora").stdout)
    assert has(job["workload"], {"prompts": 4, "samples_per_prompt": 8, "turns": 1})
    assert job["models"]["actor"]["lora_rank"] == 16


def test_older_keys_tell_the_release_and_its_defaults(sim):
    old = BASE + "[inference.parallel]\ntp = 2\n[[orchestrator.train.env]]\nid = 'math'\n"
    job = job_of(sim, config=old)
    assert (job["software"]["prime-rl"], job["rpcs"]["generate"]["stream"]["concurrency"]) == ("0.7", 64)
    assert (job["placement"]["generate"]["tp"], job["placement"]["train"]["logits_chunk"]) == (2, 1024)
    older = sim.job(sim("import", "rl.toml", sets=["software.prime-rl=0.6"]).stdout)
    assert has(older["placement"]["train"], {"recompute": "none", "offload": False})


@pytest.mark.parametrize(
    ("flags", "caveat"),
    [
        ("--trainer.model.tp 2", "unknown to the framework: trainer.model.tp"),
        ("--inference.vllm.enable-dbo", "not modelled: inference.vllm.enable_dbo"),
        ("--orchestrator.algo.type opd", "not modelled: orchestrator.algo.type=opd"),
        ("--trainer.model.lora.target-modules q_proj", "not modelled: trainer.model.lora.target_modules"),
        ("--orchestrator.batch-size 62", "group_size must divide"),
        ("--orchestrator.seq-len 2048", "seq_len and orchestrator.seq_len differ"),
        ("--deployment.num-infer-gpus 6", "pass deployment.gpus_per_node"),
        ("--trainer.model.fsdp-cpu-offload", "exclude each other"),
        ("--trainer.model.lora --weight-broadcast.type nccl", "LoRA needs"),
    ],
)
def test_caveats(sim, flags, caveat):
    assert caveat in caveats_of(sim, flags)


def test_keys_that_cost_nothing_are_not_listed(sim):
    flags = "--trainer.optim.lr 1e-5 --monitors.wandb.project p --ckpt --trainer.model.compile --trainer"
    assert caveats_of(sim, flags) == caveats_of(sim)


@pytest.mark.parametrize(
    ("flags", "config", "message"),
    [
        ("", BASE.replace("= 64", "= 'many'"), "rl.toml:9:14: orchestrator.batch_size"),
        ("", BASE + "[[\n", "rl.toml:14:3: this is not TOML"),
        ("", BASE + "a\u00a0= 1\n", "rl.toml:14:2: only ASCII"),
        ("", BASE + "[model]\n", "this is not TOML"),
        ("", BASE + "a." * 100_000 + "a = 1\n", "nested deeper than the limit"),
        ("", BASE + "a = " + "[" * 100_000, "nested deeper than the limit"),
        ("", BASE + "".join(f"t{n}.a = 1\n" for n in range(50_000)), "limit of 50000 tables"),
        ("", BASE + "[orchestrator.sampling]\nmax_tokens = 1\n", "before 0.6"),
        ("@ absent.toml", BASE, "absent.toml, which is missing"),
        ("seq_len=1", BASE, "expected `@ FILE` or a flag"),
        ("--inference.deployment.type disaggregated", BASE, "disaggregated prefill"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_cannot_be_read_is_named(sim, flags, config, message):
    assert message in imported(sim, flags, config, code=2).stderr


def test_engines_that_prefill_apart_keep_their_devices(sim):
    config = NODES.replace("num_infer_nodes = 1, ", "") + (
        "deployment = { type = 'disaggregated', num_prefill_replicas = 4, decode_nodes_per_replica = 2 }\n"
    )
    placement = job_of(sim, config=config)["placement"]
    assert has(placement["generate"], {"mesh": "0-95", "tp": 16, "ep": 16, "attention_dp": True})
    assert placement["train"]["mesh"] == "96-111"
    assert "disaggregated prefill is left out" in caveats_of(sim, config=config)
    assert "refuse" not in caveats_of(sim, config=config)


def test_punctuation_in_strings_and_comments_is_no_nesting(sim):
    noise = "[.é" * 100
    config = f"{BASE}[slurm] # {noise}\na = '{noise}\\'\nb = \"\\\"{noise}\"\nc = '''\n'{noise}''''\nd = '{noise}'\n"
    assert job_of(sim, config=config) == job_of(sim)


def exported_and_imported(sim, text):
    exported = sim("export", "-", "--to", "prime-rl", scenario=text)
    return sim("import", "-", scenario=exported.stdout).stdout, exported.stderr


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        ("", BASE),
        (f"{AGENT}max-turns 6 --trainer.model.lora --trainer.model.ac.freq 2 --inference.vllm.enforce-eager", BASE),
        ("--trainer.model.ac.mode selective --orchestrator.concurrency.max-inflight None", BASE),
        (f"{EP} --inference.vllm.data-parallel-size 8 --deployment.nodes-per-fsdp-group 1 --trainer.model.cp 2", NODES),
    ],
    ids=["defaults", "turns", "selective", "nodes"],
)
def test_an_export_imports_as_the_same_job(sim, flags, config):
    text = imported(sim, flags, config).stdout
    again, warnings = exported_and_imported(sim, text)
    assert sim.job(again) == sim.job(text)
    assert "where the plan has" not in warnings


def test_a_searched_plan_launches_as_planned(sim):
    text = imported(sim, "--orchestrator.concurrency.max-inflight 64").stdout
    sim("search", "-", "--evaluations", 200, "--output", "best.yaml", scenario=text, sets=["workload.iterations=4"])
    again, warnings = exported_and_imported(sim, (sim.folder / "best.yaml").read_text())
    assert "where the plan has" not in warnings
    assert sim.result("-", scenario=again, sets=["workload.iterations=4"], code=0)["fits"]


def test_an_export_against_a_config_is_what_differs(sim):
    text = imported(sim, "--trainer.model.cp 2").stdout
    against = sim("export", "-", "--to", "prime-rl", "--against", "rl.toml", scenario=text)
    assert against.stdout == "--trainer.model.cp 2\n"


@pytest.mark.parametrize(
    ("setting", "why"),
    [
        ("placement.generate.mesh=0-11", "whole nodes"),
        ("placement.generate={mesh: 0-15, tp: 16}", "spans nodes needs attention_dp"),
        ("placement.generate={mesh: 0-15, tp: 4, ep: 4}", "ep covers whole nodes"),
        ("placement.train.cp=16", "ep is a multiple of cp"),
        ("placement.train.recompute=36", "every second"),
    ],
)
def test_check_warns_of_what_prime_rl_cannot_launch(sim, setting, why):
    assert why in sim("check", "-", scenario=imported(sim, config=NODES).stdout, sets=[setting]).stderr


def metrics_rows(train_seconds):
    lengths = {"input_tokens/mean": 90, "input_tokens/max": 200, "output_tokens/mean": 300, "output_tokens/max": 512}
    batch = {f"train/agg/effective/num_{key}": value for key, value in (lengths | {"turns/max": 1}).items()}
    for step in range(1, 7):
        saving = 100 if step == 4 else 0
        timers = {"wait_for_batch": 0, "broadcast_weights": 1, "forward_backward": train_seconds, "save_ckpt": saving}
        timers["step"] = sum(timers.values())
        for row in (batch | {"time/step": 999}, {f"time/{name}": value for name, value in timers.items()}):
            yield json.dumps({"step": step, "time": 1e9} | row)


def calibrated(sim, lines):
    (sim.folder / "run.log").write_text("\n".join(lines))
    sim("calibrate", "job.yaml", "--log", "run.log", "--output", "fitted.yaml")
    return sim.result("fitted.yaml"), yaml.safe_load((sim.folder / "fitted.yaml").read_text())


@pytest.fixture
def estimate(sim):
    imported(sim)
    sim(
        "import",
        "rl.toml",
        "--env",
        "orchestrator.concurrency.max-inflight=64",
        "--output",
        "job.yaml",
        sets=["workload.iterations=6"],
    )
    return sim.result("job.yaml")


def test_the_metrics_give_lengths_and_the_trainers_time(sim, estimate):
    seconds = 1.2 * estimate["rpcs"]["train"]["time_s"]
    result, job = calibrated(sim, metrics_rows(seconds))
    assert (job["workload"]["prompt_length"]["mean"], job["workload"]["response_length"]["mean"]) == (90, 300)
    assert result["rpcs"]["train"]["time_s"] == pytest.approx(seconds, rel=0.1)
    assert "does not hold its config" in sim("import", "run.log", code=2).stderr


def test_a_console_log_gives_the_whole_step(sim, estimate):
    seconds = 1.3 * estimate["step_s"]
    lines = [f"10:00:00 SUCCESS Step {step} | {seconds:6.1f}s | Loss 0.0100 | Entropy 0.5000" for step in range(1, 5)]
    result, job = calibrated(sim, lines)
    assert list(job["rpcs"]) == ["generate", "train"]
    assert result["step_s"] == pytest.approx(seconds, rel=0.1)
