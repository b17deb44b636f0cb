"""Asynchronous and multi-turn jobs are imported, exported, and held to what each framework can launch."""

import shlex

import pytest
import yaml

ROLLOUT = "actor_rollout_ref.rollout."
TURN = f"{ROLLOUT}multi_turn."
ASYNC = "async_training."
V1 = "trainer.v1."
SEPARATE = f"{V1}trainer_mode=separate_async {ROLLOUT}nnodes=1"
COLOCATED = f"{V1}trainer_mode=colocate_async"
FILTER = "algorithm.filter_groups.enable=True"
NO_LIMITS = {"concurrency": "unlimited", "take": "ready", "fetches": 1, "at_sync": "recompute", "max_age": "unlimited"}


def verl(sim, example, words="", **options):
    file = sim.root / f"scenarios/examples/frameworks/verl-{example}.sh"
    return sim("import", "verl", file, *words.split(), **options)


def areal(sim, words=""):
    return sim("import", "areal", sim.example("frameworks/areal-grpo"), *words.split())


def stream_of(job):
    return job["rpcs"]["generate"].get("stream")


def comments(done):
    return "\n".join(line for line in done.stdout.splitlines() if line.startswith("#"))


def through_verl(sim, job, *flags):
    exported = sim("export", "-", "--to", "verl", scenario=job)
    return sim.job(sim("import", "verl", "-", *flags, scenario=exported.stdout).stdout), exported


def through_areal(sim, job):
    exported = sim("export", "-", "--to", "areal", scenario=job)
    words = [word for word in shlex.split(exported.stdout.replace("\\\n", ""), comments=True) if "=" in word]
    return sim.job(sim("import", "areal", "-", *words, scenario="{}").stdout), exported


# The example has 8 replicas of 16 groups of 8 samples.
FULLY_ASYNC = {"ahead": 0.5, "concurrency": 1024, "fetches": 4}


@pytest.mark.parametrize(
    ("example", "words", "release", "stream"),
    [
        ("async", "", "0.9", FULLY_ASYNC),
        ("async", f"{ASYNC}concurrent_samples_per_replica=3", "0.9", FULLY_ASYNC | {"concurrency": 192}),
        ("async", f"{ASYNC}concurrent_samples_per_replica=3", "0.8", FULLY_ASYNC),
        ("async", f"{ROLLOUT}tensor_model_parallel_size=4", "0.9", FULLY_ASYNC | {"concurrency": 256}),
        ("async", f"{ASYNC}require_batches=2 model_engine=megatron", "0.9", FULLY_ASYNC),
        ("async", f"{ASYNC}partial_rollout=False", "0.7", FULLY_ASYNC | {"at_sync": "drain"}),
        ("async", f"{ASYNC}partial_rollout=False", "0.9", FULLY_ASYNC),
        ("async", f"{ASYNC}compute_prox_log_prob=True", "0.6.1", FULLY_ASYNC),
        ("async", f"{TURN}enable=True", "0.9", FULLY_ASYNC),
        ("grpo", SEPARATE, "0.9", {"ahead": 1, "fetches": 4, "max_age": 7}),
        ("grpo", f"{SEPARATE} {V1}sampler.max_off_policy_strategy=wait", "0.9", {"ahead": 1, "fetches": 4}),
        ("grpo", f"{COLOCATED} {V1}sampler.max_off_policy_threshold=3", "0.9", {"ahead": 1, "max_age": 2}),
        ("agent", f"{V1}colocate_async.num_warmup_batches=2", "0.9", {"ahead": 2, "max_age": 7}),
    ],
)
def test_an_asynchronous_trainer_is_a_stream_that_comes_back_from_an_export(sim, example, words, release, stream):
    job = sim.job(verl(sim, example, f"{words} --verl-version {release}").stdout)
    assert stream_of(job) == NO_LIMITS | stream
    again, exported = through_verl(sim, job, "--verl-version", release)
    assert again == job
    assert not exported.stderr


def test_a_step_of_the_fully_asynchronous_trainer_reaches_from_sync_to_sync(sim):
    job = sim.job(verl(sim, "async", f"{ASYNC}require_batches=3").stdout)
    assert (job["workload"]["prompts"], job["workload"]["minibatches"]) == (64 * 3 * 4, 3 * 4)
    assert (job["placement"]["train"]["mesh"], job["placement"]["generate"]["mesh"]) == ("0-7", "8-15")


@pytest.mark.parametrize(
    ("example", "words", "recomputes"),
    [
        ("async", "", False),
        ("async", "algorithm.rollout_correction.bypass_mode=False", True),
        ("async", "algorithm.rollout_correction.bypass_mode=False --verl-version 0.7", False),
        ("async", f"{ASYNC}use_rollout_log_probs=False --verl-version 0.7", True),
        ("grpo", SEPARATE, True),
    ],
)
def test_old_log_prob_runs_unless_the_trainer_bypasses_it(sim, example, words, recomputes):
    assert ("old_log_prob" in sim.job(verl(sim, example, words).stdout)["rpcs"]) == recomputes


@pytest.mark.parametrize("example", ["async", "agent"])
def test_the_examples_run_with_nothing_left_unmodelled(sim, example):
    done = verl(sim, example)
    assert "Not modelled" not in done.stdout
    assert sim.result("-", scenario=done.stdout, code=0)["rpcs"]["generate"]["stream"]["mean_age"] > 0


@pytest.mark.parametrize(
    ("example", "words", "said"),
    [
        ("async", f"{ASYNC}use_dynamic_resource_scheduling=True", "use_dynamic_resource_scheduling=True"),
        ("async", f"{ASYNC}partial_rollout=False", "cuts the running responses short"),
        ("async", f"{ROLLOUT}checkpoint_engine.backend=nixl", "backend=nixl"),
        ("async", FILTER, "filter_groups has no effect"),
        ("grpo", f"{SEPARATE} {V1}separate_async.hybrid_rollout.enable_switch=True", "enable_switch=True"),
        ("grpo", f"{COLOCATED} {V1}sampler.max_off_policy_strategy=wait", "strategy=wait"),
        ("grpo", f"{COLOCATED} trainer.use_v1=False", "the job is synchronous"),
        ("grpo", f"{COLOCATED} {FILTER}", "workload.filtered: 0, though"),
        ("grpo", FILTER, "workload.filtered: 0, though"),
        ("grpo", f"{FILTER} --verl-version 0.6", "rpcs.generate.rounds: 1, though"),
        ("grpo", f"{ROLLOUT}agent.default_agent_loop=my_agent", "default_agent_loop=my_agent"),
        ("grpo", f"{TURN}enable=True", "workload.turns.max: 16, though"),
        *(("agent", "", f"workload.{key}") for key in ("turns.mean", "tool_length", "tool_time", "tool_concurrency")),
    ],
)
def test_what_is_assumed_or_not_modelled_is_said(sim, example, words, said):
    assert said in comments(verl(sim, example, words))


@pytest.mark.parametrize(
    ("example", "words", "cause"),
    [
        ("async", f"{ASYNC}staleness_threshold=-1", "staleness_threshold: use 0 or more"),
        ("async", "--verl-version 0.5", "no fully asynchronous trainer before 0.6"),
        ("async", "algorithm.adv_estimator=remax", "ReMax"),
        ("async", "reward_model.enable=True reward_model.model_path=Qwen/Qwen2.5-3B", "enable_resource_pool"),
        ("grpo", f"{V1}trainer_mode=async", "expected sync, colocate_async or separate_async"),
        ("grpo", f"{V1}trainer_mode=separate_async", "needs nodes for its engines"),
        ("grpo", f"{SEPARATE} {V1}separate_async.parameter_sync_step=2", "ppo_mini_batch_size, 4"),
        ("agent", "--verl-version 0.8", "no V1 trainer before 0.9"),
        ("agent", "--set workload.turns=many", "workload.turns"),
    ],
)
def test_a_job_that_cannot_be_imported_is_refused_with_its_cause(sim, example, words, cause):
    assert cause in verl(sim, example, words, code=2).stderr


def longest(lengths):
    return lengths["max"] if isinstance(lengths, dict) else lengths


@pytest.mark.parametrize(
    ("words", "turns", "result"),
    [
        ("", 9, 256),
        (f"{TURN}max_user_turns=3", 4, 256),
        (f"{TURN}max_parallel_calls=2", 9, 512),
        (f"{TURN}max_tool_response_length=100000", 9, 512),
        (f"{TURN}max_assistant_turns=2", 2, 256),
        (f"{TURN}max_assistant_turns=1", 1, 0),
        ("--set workload.turns=5 --set workload.tool_length=100", 5, 100),
    ],
)
def test_the_tools_tokens_come_out_of_verls_response_length(sim, words, turns, result):
    workload = sim.job(verl(sim, "agent", words).stdout)["workload"]
    assert (longest(workload["turns"]), longest(workload["tool_length"])) == (turns, result)
    assert longest(workload["response_length"]) + (turns - 1) * result == 8192


@pytest.mark.parametrize(("generated", "rounds"), [(1536, 1), (200, 3)])
def test_dapo_generates_its_own_number_of_prompts_in_a_batch_job(sim, generated, rounds):
    script = (sim.root / "scenarios/examples/frameworks/verl-grpo.sh").read_text()
    script = script.replace("verl.trainer.main_ppo", "recipe.dapo.main_dapo")
    done = sim("import", "verl", "-", FILTER, f"data.gen_batch_size={generated}", scenario=script)
    job = sim.job(done.stdout)
    generate = job["rpcs"]["generate"]
    assert (generate["workload"]["prompts"], generate["rounds"], stream_of(job)) == (generated, rounds, None)
    assert job["workload"]["prompts"] == 512
    assert "rpcs.generate.rounds" in comments(done)
    assert through_verl(sim, job)[0] == job


def test_without_a_filter_dapo_trains_on_all_that_it_generates(sim):
    workload = sim.job(verl(sim, "grpo", "data.gen_batch_size=1024").stdout)["workload"]
    assert (workload["prompts"], workload["minibatches"]) == (1024, 8)


@pytest.mark.parametrize(
    ("words", "stream"),
    [
        ("", {"ahead": 1, "concurrency": 2048}),
        ("rollout.max_head_offpolicyness=4 rollout.max_concurrent_rollouts=600", {"ahead": 4, "concurrency": 4800}),
        ("rollout.max_head_offpolicyness=1000000000", {"ahead": "unlimited", "concurrency": 2048}),
        ("rollout.max_head_offpolicyness=0 rollout.max_concurrent_rollouts=32", {"ahead": 0, "concurrency": 256}),
    ],
)
def test_areal_is_a_stream_that_comes_back_from_an_export(sim, words, stream):
    job = sim.job(areal(sim, words).stdout)
    assert stream_of(job) == NO_LIMITS | stream
    again, exported = through_areal(sim, job)
    assert again == job
    assert not exported.stderr


def test_areal_on_policy_is_a_batch_job(sim):
    assert stream_of(sim.job(areal(sim, "rollout.max_head_offpolicyness=0").stdout)) is None


def test_areals_turns_are_left_to_its_workflow(sim):
    assert "workload.turns: 1, though tir.max_turns is 4" in comments(areal(sim, "tir.max_turns=4"))
    sets = ["workload.turns=4", "workload.tool_length=50", "workload.filtered=0.2"]
    warnings = sim("export", "-", "--to", "areal", scenario=areal(sim).stdout, sets=sets).stderr.splitlines()
    assert len(warnings) == 2
    assert "no key for turns" in warnings[0]
    assert "no key for filtered" in warnings[1]


def test_a_batch_job_with_staleness_still_exports_to_areal(sim):
    job = yaml.safe_load(areal(sim).stdout)
    job["rpcs"]["generate"] = {"staleness": 3}
    job["placement"]["generate"]["max_sequences"] = 512
    exported = sim("export", "-", "--to", "areal", scenario=job)
    assert exported.stderr.startswith("warning: areal runs staleness as a stream")
    assert exported.stderr.count("\n") == 1
    assert "max_head_offpolicyness=3 " in exported.stdout
    assert "max_concurrent_rollouts=256 " in exported.stdout


def streaming(sim, framework, stream, is_colocated=False):
    job = yaml.safe_load(sim.example("stream-7b").read_text()) | {"framework": framework}
    job["rpcs"]["generate"]["stream"] = stream
    job["placement"]["generate"] |= {"backend": "sglang" if framework == "slime" else "vllm"}
    job["placement"]["train"] |= {"backend": "megatron" if framework == "slime" else "fsdp"}
    if is_colocated:
        job["placement"]["generate"] |= {"mesh": "node1", "offload": True}
        job["placement"]["train"] |= {"offload": framework == "areal"}
    if framework == "skyrl":
        job["workload"]["minibatches"] = 1
    if framework == "openrlhf":
        job["placement"]["generate"] |= {"max_sequences": 128, "max_batched_tokens": 2048}
    if framework == "prime-rl":
        del job["algorithm"], job["placement"]["old_log_prob"]
        job["rpcs"]["generate"] |= {"type": "generate", "model": "actor"}
        job["rpcs"]["train"] = {"type": "train", "model": "actor", "after": ["generate"]}
    return job


@pytest.mark.parametrize(
    ("framework", "stream", "is_colocated", "why"),
    [
        ("none", {"ahead": 0.3, "take": "in_order", "at_sync": "discard", "max_age": 1}, True, None),
        ("verl", {"ahead": 0.3, "fetches": 2, "concurrency": 512}, False, None),
        ("verl", {"ahead": 2, "max_age": 3}, True, None),
        ("verl", {"ahead": 0, "at_sync": "drain", "take": "in_order"}, False, None),
        ("verl", {"ahead": 0.3}, True, "whole number"),
        ("verl", {"ahead": 1, "max_age": 3}, False, "fetches must equal the minibatches"),
        ("verl", {"ahead": 1, "at_sync": "keep"}, False, "at_sync: recompute"),
        ("verl", {"ahead": 1, "take": "in_order"}, False, "take: ready"),
        ("areal", {"ahead": 2}, True, None),
        ("areal", {"ahead": 2, "fetches": 2}, False, "fetches: 1"),
        ("areal", {"ahead": 2, "max_age": 4}, False, "no max_age"),
        ("nemo-rl", {"ahead": 1, "take": "in_order", "at_sync": "keep"}, False, None),
        ("nemo-rl", {"ahead": 1, "take": "in_order", "at_sync": "drain"}, True, "devices of its own"),
        ("nemo-rl", {"ahead": 1, "at_sync": "keep"}, False, "take: in_order"),
        ("slime", {"ahead": 0.5, "at_sync": "discard"}, True, None),
        ("slime", {"ahead": 2}, False, None),
        ("slime", {"ahead": 0.5, "at_sync": "discard"}, False, "at_sync: recompute"),
        ("skyrl", {"ahead": 4, "at_sync": "keep"}, False, None),
        ("skyrl", {"ahead": 4}, True, "devices of its own"),
        ("openrlhf", {"ahead": 1, "at_sync": "drain"}, False, None),
        ("openrlhf", {"ahead": 1}, False, "at_sync: drain or keep"),
        ("prime-rl", {"ahead": 1.5, "at_sync": "keep", "max_age": 8}, False, None),
        ("prime-rl", {"ahead": 1}, False, "at_sync: keep"),
        ("realhf", {"ahead": 1}, False, "it has no stream"),
    ],
)
def test_check_warns_of_a_stream_that_the_framework_cannot_launch(sim, framework, stream, is_colocated, why):
    warnings = sim.json("check", "-", scenario=streaming(sim, framework, stream, is_colocated))["warnings"]
    messages = [warning["message"] for warning in warnings if warning["path"] == "placement"]
    assert [why in message for message in messages] == ([True] if why else [])


@pytest.mark.parametrize(("stream", "helps"), [({"ahead": 4}, True), ({"ahead": 4, "max_age": 2}, False)])
def test_check_points_to_a_search_only_if_other_devices_would_do(sim, stream, helps):
    warning = sim("check", "-", scenario=streaming(sim, "skyrl", stream, is_colocated=True)).stderr
    assert "cannot launch the stream" in warning
    assert ("sim search" in warning) == helps


@pytest.mark.parametrize(
    ("to", "stream", "sets", "code", "said"),
    [
        ("verl", {"ahead": 0.5}, [], 0, ""),
        ("areal", {"ahead": 2}, [], 0, ""),
        ("verl", {"ahead": 1, "concurrency": 1000}, [], 0, "concurrency: 1024, where the plan has 1000"),
        ("verl", {"ahead": 1}, ["software.verl=0.8"], 0, "concurrency: 1024, where the plan has 8192"),
        ("verl", {"ahead": 1}, ["workload.turns=3", "workload.tool_concurrency=8"], 0, "tool_concurrency"),
        ("verl", {"ahead": 1, "fetches": 4}, ["workload.filtered=0.3"], 0, "filter_groups.metric"),
        ("verl", {"ahead": 0.5}, ["workload.filtered=0.3"], 2, "filtered"),
        ("verl", {"ahead": 1, "at_sync": "drain"}, [], 2, "at_sync: recompute from 0.7.1"),
        ("areal", {"ahead": 0.5}, [], 2, "whole number"),
        ("realhf", {"ahead": 1}, [], 2, "it has no stream"),
    ],
)
def test_an_export_names_what_the_framework_cannot_say(sim, to, stream, sets, code, said):
    stderr = sim("export", "-", "--to", to, scenario=streaming(sim, to, stream), sets=sets, code=code).stderr
    assert said in stderr
    assert bool(stderr) == bool(said)
    assert "search" not in stderr
