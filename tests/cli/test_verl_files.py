"""Logs as Ray leaves them, recipes with configs of their own, and the files of programs that only resemble verl."""

import json
import pprint
import random
import re

import pytest
import yaml
from test_import_verl import ACTOR, MODEL, ROLLOUT, WORDS, imported, script, tree

RUNNER = "(TaskRunner pid=7, ip=10.0.0.2) "
ECHOED = "+ python3 -m verl.trainer.main_ppo " + " ".join(WORDS) + "\n"
NOISE = (
    f"{RUNNER}/verl/trainer/main_ppo.py:300: UserWarning: it's disabled",
    f"{RUNNER}  use_critic=need_critic(config),",
    f"{RUNNER}{{'loss': 0.5}}",
    f'{RUNNER}  "hidden_size": 8,',
    "(WorkerDict pid=8)   'n': 99, [repeated 3x across cluster]",
    "2026-01-01 INFO worker.py:1998 -- Started",
    "",
)
# Qwen2.5-7B, with the embedding and the head, at 2 FLOPs forward and 4 backward for each weight.
FLOPS_A_TOKEN = 6 * 7.615e9


def printed(config=None):
    return [RUNNER + line for line in pprint.pformat(config or tree(), width=60).splitlines()]


def step(number, peak=989e12):
    seconds, tokens = 60, 512 * 8 * 600
    figures = {"perf/mfu/actor": FLOPS_A_TOKEN * tokens / (seconds * 16 * peak), "timing_s/update_actor": seconds}
    figures |= {"prompt_length/mean": 100, "prompt_length/max": 300}
    figures |= {"response_length/mean": 500, "response_length/max": 3072}
    figures |= {"timing_s/gen": 50, "timing_s/old_log_prob": 15, "timing_s/step": 128}
    return f"{RUNNER}step:{number} - " + " - ".join(f"{key}:{value}" for key, value in figures.items()) + "\n"


@pytest.mark.parametrize("seed", range(12))
def test_a_printed_config_is_read_through_whatever_ray_does_to_it(sim, seed):
    draw = random.Random(seed)
    log = ""
    for line in printed():
        if log and draw.random() < 0.3:
            line = re.sub(r"': ", f"'\n{RUNNER}: \n{RUNNER}", line, count=1)
        log += line + draw.choice(["\n", "\n", " [repeated 2x across cluster]\n", draw.choice(NOISE) + "\n"])
        log += "".join(f"{noise}\n" for noise in draw.sample(NOISE, draw.randrange(3)))
    if seed % 2:
        log = log.replace(RUNNER, f"[36m{RUNNER.strip()}[0m ")
    assert imported(sim, log) == imported(sim, script())


@pytest.mark.parametrize("lost", ["'rollout': {", "'trainer': {"])
def test_a_config_that_lost_a_line_gives_way_to_the_launch(sim, lost):
    damaged = "".join(f"{line}\n" for line in printed() if lost not in line)
    text = sim("import", "-", scenario=ECHOED + damaged).stdout
    assert "the printed config is damaged" in text
    assert sim.job(text) == imported(sim, script())
    assert "<stdin>:" in sim("import", "-", scenario=damaged, code=2).stderr


@pytest.mark.parametrize(
    "head",
    [
        f"command:\n```\nN=8\n{script(f'{ROLLOUT}n=$N')}```\nit's running (\n",
        f"12:00 INFO Running entrypoint for job raysubmit_1: {ECHOED[2:]}",
    ],
    ids=["pasted", "submitted"],
)
def test_a_long_log_is_read_by_the_launch_above_it(sim, head):
    assert imported(sim, head + step(1) + "Janet's ducks\n" * 80_000) == imported(sim, script())


def test_a_log_without_its_start_says_so(sim):
    assert "give the log from its first line" in sim("import", "-", scenario=step(5), code=2).stderr


@pytest.mark.parametrize(
    ("shown", "peak", "device", "is_assumed"),
    [
        ("GPU 0: NVIDIA H200 (UUID: GPU-1)", 989e12, "h200", False),
        ("device_name=NVIDIA_A100-SXM4-40GB.json", 312e12, "a100-40gb", False),
        ("", 148e12, "h20", True),
        ("device memory used/total (GB): 0.51/79.15", 312e12, "a100-80gb", True),
        ("device memory used/total (GB): 0.51/39.39", 312e12, "a100-40gb", True),
        ("device memory used/total (GB): 0.51/139.81", 989e12, "h200", True),
    ],
)
def test_the_device_is_named_by_a_log_or_assumed_from_it(sim, shown, peak, device, is_assumed):
    log = f"{ECHOED}{shown}\n{step(1, peak)}"
    text = sim("import", "-", scenario=log).stdout
    assert yaml.safe_load(text)["cluster"]["device"] == device
    assert (f"cluster.device: {device}, since" in text) == is_assumed
    assert (
        yaml.safe_load(sim("import", "-", scenario=log, sets=["cluster.device=l20"]).stdout)["cluster"]["device"]
        == "l20"
    )


def test_a_model_of_no_known_name_has_the_shape_that_its_log_prints(sim):
    config = json.loads((sim.root / "scenarios/examples/small-moe/config.json").read_text())
    lines = f"Model config after override: Config {json.dumps(config, indent=2)}".splitlines()
    log = ECHOED.replace("Qwen/Qwen2.5-7B-Instruct", "/ckpt/mine") + step(1)
    assert "no preset" in sim("import", "-", scenario=log, code=2).stderr
    log += "".join(f"(WorkerDict pid=8) {line}\n(WorkerDict pid=8) Loading: 50%\n" for line in lines)
    model = imported(sim, log)["models"]["actor"]
    assert (model["name"], model["hidden"]) == ("/ckpt/mine", config["hidden_size"])


def test_a_job_that_ran_is_not_refused(sim):
    log = ECHOED.replace("=3072", "=8192")
    sim("import", "-", "--verl-version", "0.5", scenario=log, code=2)
    assert "refuse" not in sim("import", "-", "--verl-version", "0.5", scenario=log + step(1)).stdout


def test_one_command_goes_from_a_log_to_what_an_import_and_a_fit_give(sim):
    log = "\n".join(printed()) + "\n" + "".join(step(number) for number in (1, 2, 3))
    (sim.folder / "run.log").write_text(log)
    sim("import", "run.log", "--output", "job.yaml")
    sim("calibrate", "job.yaml", "--log", "run.log", "--output", "two.yaml")
    done = sim("calibrate", "--log", "-", "--output", "one.yaml", scenario=log)
    one, two = ((sim.folder / name).read_text() for name in ("one.yaml", "two.yaml"))
    assert yaml.safe_load(one) == yaml.safe_load(two)
    for text in (one, done.stderr):
        assert "cluster.device: h100-80gb" in text
        assert "response_length.mean" not in text
    assert sim.result("one.yaml")["step_s"] == pytest.approx(128, rel=0.1)
    sim("calibrate", "--log", "run.log", "--output", "run.log", code=2)
    assert (sim.folder / "run.log").read_text() == log
    assert "--log LOG" in sim("calibrate", code=2).stderr


def write(sim, files):
    for name, text in files.items():
        (sim.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (sim.folder / name).write_text(text if isinstance(text, str) else yaml.safe_dump(text))


@pytest.mark.parametrize(
    "launch",
    [
        "recipe.mine.main_mine",
        "recipe.mine.main_mine --config-name=mine.yaml",
        'verl.trainer.main_ppo --config-path="$(pwd)/recipe/mine/config" --config-name mine',
        "verl.trainer.main_ppo -cp /another/machine/recipe/mine/config -cn mine",
        "verl.trainer.main_ppo --config-path=../../recipe/mine/config --config-name=mine",
    ],
)
def test_a_recipe_is_read_from_its_own_configs(sim, launch):
    own = {"hydra": {"searchpath": ["file://verl/trainer/config", "file://shared"]}}
    own |= {"defaults": ["base", {"sizes@data": "large"}, "_self_"], "trainer": {"nnodes": 2}, "mine": {"beta": 1}}
    base = tree() | {"defaults": ["ppo_trainer"], "trainer": {"nnodes": 5}, "data": {"max_prompt_length": 1024}}
    files = {"recipe/mine/config/mine.yaml": own, "shared/base.yaml": base}
    files["shared/sizes/large.yaml"] = {"train_batch_size": 512, "max_response_length": 64}
    files["recipe/mine/main_mine.py"] = '@hydra.main(config_path="config", config_name="mine")\ndef main(): ...\n'
    files["recipe/mine/run.sh"] = f"python3 -m {launch} data.max_response_length=3072 mine.beta=2 {ROLLOUT}n=8\n"
    write(sim, files)
    text = sim("import", "recipe/mine/run.sh").stdout
    assert sim.job(text) == imported(sim, script())
    assert "Unknown" not in text
    sim("import", "recipe/mine/run.sh", "--output", "shared/base.yaml", code=2)
    (sim.folder / "shared/base.yaml").unlink()
    assert "'base.yaml', which is missing" in sim("import", "recipe/mine/run.sh", code=2).stderr


def test_a_config_loses_to_the_bases_that_follow_its_self(sim):
    write(
        sim,
        {"base.yaml": tree(), "job.yaml": {"defaults": ["ppo_trainer", "_self_", "base"], "trainer": {"nnodes": 9}}},
    )
    assert sim.job(sim("import", "job.yaml").stdout) == imported(sim, script())
    write(sim, {"base.yaml": {"defaults": ["job"]}})
    assert "in a circle" in sim("import", "job.yaml", code=2).stderr


def test_a_config_may_refer_to_a_default_of_verls(sim):
    config = tree() | {"defaults": ["ppo_trainer"], "data": {"gen_batch_size": "${data.train_batch_size}"}}
    assert imported(sim, yaml.safe_dump(config))["workload"]["prompts"] == 1024


def test_a_program_whose_config_is_not_found_is_a_caveat(sim):
    text = script().replace("verl.trainer.main_ppo", "recipe.prime.main_prime")
    assert "recipe/prime/main_prime.py" in str(sim.resolved(sim("import", "-", scenario=text).stdout)["caveats"])


@pytest.mark.parametrize("framework", [(), ("verl",)])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("python3 -m verl.trainer.main \\\n  config=examples/config.yaml data.max_prompt_length=64\n", "EasyR1"),
        ("worker.actor.model.model_path=Qwen/Qwen2.5-7B\ntrainer.nnodes=2\n", "EasyR1"),
        ("data:\n  rollout_batch_size: 8\nworker:\n  actor:\n    global_batch_size: 4\n", "EasyR1"),
        ("defaults:\n  - ../config/zero\nactor_train:\n  a: 1\nactor_infer:\n  a: 1\n", "ROLL"),
        ("swift rlhf --rlhf_type grpo --model Qwen/Qwen2.5-7B\n", "ms-swift"),
        ("model_name_or_path: Qwen/Qwen2.5-7B\nstage: ppo\nfinetuning_type: lora\n", "LLaMA-Factory"),
        ("accelerate launch grpo.py --model_name_or_path Qwen/Qwen2.5-7B --num_generations 8\n", "TRL"),
    ],
    ids=lambda value: value[:16],
)
def test_a_file_of_another_schema_is_refused_by_name(sim, framework, text, name):
    done = sim("import", *framework, "-", scenario=text, sets=["models.actor=qwen2.5-7b"], code=2)
    assert f"a file of {name}" in done.stderr


def test_the_keys_of_an_unknown_fork_are_not_taken_for_verls(sim):
    text = "python3 -m verl.trainer.main_ppo policy.actor.path=Qwen/Qwen2.5-7B data.train_batch_size=64"
    assert "another program's" in sim("import", "-", scenario=text, sets=["models.actor=qwen2.5-7b"], code=2).stderr
    mention = f"# As EasyR1's worker.actor.model.model_path.\n{script(f'{MODEL}use_liger=False {ACTOR}optim.lr=1e-6')}"
    assert sim.job(sim("import", "-", scenario=mention).stdout) == imported(sim, script())
