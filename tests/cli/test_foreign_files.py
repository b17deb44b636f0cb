"""A launch file that is another program's, or was spoilt on its way here, is never read as some other job."""

import pytest

IMPORTERS = ["verl", "nemo-rl", "areal", "slime", "skyrl", "openrlhf", "prime-rl"]
EASY_R1 = "python3 -m verl.trainer.main config=c.yaml worker.rollout.n=8\n"


def example(sim, name):
    return (sim.root / "scenarios/examples/frameworks" / name).read_text()


def refusal(sim, text, *words):
    return sim("import", *words, "-", scenario=text, sets=["models.actor=qwen3-4b"], code=2).stderr


@pytest.mark.parametrize("framework", IMPORTERS)
def test_another_program_is_named_whichever_framework_is_asked_for(sim, framework):
    assert "a file of EasyR1" in refusal(sim, "worker:\n  actor:\n    global_batch_size: 4\n", framework)
    other, name = ("nemo-rl", "nemo-rl-grpo.yaml") if framework == "areal" else ("areal", "areal-grpo.yaml")
    assert f"a file of {other}, and not of {framework}" in refusal(sim, example(sim, name), framework)


def test_it_is_named_behind_a_script_in_a_log_and_for_an_export(sim):
    (sim.folder / "base.sh").write_text(EASY_R1)
    assert "a file of EasyR1" in refusal(sim, "bash base.sh", "verl")
    assert "a file of EasyR1" in refusal(sim, "bash base.sh")
    log = '"micro_batch_size_per_device_for_update": 4,\nray::WorkerDict.actor_rollout_ref_init_model()\n'
    assert "a file of EasyR1" in refusal(sim, log)
    words = ["export", sim.example("grpo-7b"), "--to=verl", "--against=base.sh"]
    assert "a file of EasyR1" in sim(*words, code=2).stderr


def test_a_file_with_no_sign_of_the_framework_gets_a_warning(sim):
    words = ["actor.path=Qwen/Qwen3-4B", "actor.backend=fsdp:d4", "rollout.backend=sglang:d4", "cluster.n_nodes=1"]
    words += ["train_dataset.batch_size=64", "actor.mb_spec.max_tokens_per_mb=8192"]
    assert "nothing in this file shows" in sim("import", "areal", "-", *words, scenario="batch: 4").stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("slime-grpo.sh", "--rm-type math --use-kl-loss", "--rm-type math\u00a0--use-kl-loss", "no-break"),
        ("slime-grpo.sh", "--use-kl-loss", "\u2014use-kl-loss", "typeset dash"),
        ("areal-grpo.yaml", "  kl_ctl", "\u00a0\u00a0kl_ctl", "no-break"),
        ("areal-grpo.yaml", "{mem_fraction_static: 0.8}", "\n  mem_fraction_static:\u00a00.8", "no-break"),
        ("areal-grpo.yaml", "n_samples: 8", "n_samples: {train: 8}", "not a map"),
        ("areal-grpo.yaml", "  use_decoupled_loss: true\n", "\0" * 27, "damaged"),
        ("verl-grpo.sh", "  actor_rollout_ref.rollout.n=8 \\\n", "\0" * 34, "damaged"),
    ],
    ids=lambda text: ascii(text)[1:20],
)
def test_what_would_lose_a_setting_is_named(sim, name, old, new, cause):
    assert old in example(sim, name)
    assert cause in refusal(sim, example(sim, name).replace(old, new))


def test_a_log_may_have_holes_and_no_break_spaces(sim):
    log = example(sim, "verl-grpo.log")
    job = sim("import", "-", scenario=log, sets=["workload.iterations=2"]).stdout
    (sim.folder / "job.yaml").write_text(job)
    expected = sim.json("calibrate", "job.yaml", "--log=-", scenario=log)
    for spoilt in ("\0" * 512 + log, log.replace(" - ", "\u00a0-\u00a0")):
        assert sim.json("calibrate", "job.yaml", "--log=-", scenario=spoilt) == expected


def test_a_script_that_writes_some_config_is_still_a_script(sim):
    script = example(sim, "verl-grpo.sh")
    writing = script.replace("prompt=1024", "cat > other.yaml <<E\ndefaults: [a]\nE\nprompt=1024")
    assert sim("import", "-", scenario=writing).stdout == sim("import", "-", scenario=script).stdout


@pytest.mark.parametrize(("right", "wrong"), [("n_gpus_per_node", "n_gpu_per_node"), ("kl_ctl", "kl_clt")])
def test_a_misspelt_key_of_areal_is_named(sim, right, wrong):
    job = sim("import", "-", scenario=example(sim, "areal-grpo.yaml").replace(right, wrong)).stdout
    assert f"{wrong}; did you mean" in job
