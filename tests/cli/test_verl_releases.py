"""What each release of verl makes of a launch: its defaults, its assertions, and the keys that it has or ignores."""

import pytest
import yaml
from test_import_verl import ACTOR, MODEL, ROLLOUT, at, imported, script

REF = "actor_rollout_ref.ref."
MEGATRON = "--config-name=ppo_megatron_trainer"
SGLANG = f"{ROLLOUT}name=sglang"
DYNAMIC = f"{ACTOR}use_dynamic_bsz=True"
CRITIC = "algorithm.adv_estimator=gae critic.model.path=Qwen/Qwen2.5-1.5B critic.ppo_micro_batch_size_per_gpu=2"
OF_ALL_DEVICES = f"{ACTOR}ppo_micro_batch_size_per_gpu=null {ACTOR}ppo_micro_batch_size="
FIRST_FORK = f"""python3 -m verl.trainer.main_ppo algorithm.adv_estimator=grpo data.train_batch_size=16 \\
  {MODEL}path=Qwen/Qwen2.5-1.5B {ROLLOUT}n=4 {ACTOR}ppo_mini_batch_size=64 {ACTOR}ppo_micro_batch_size=8 \\
  trainer.n_gpus_per_node=4"""


def run(sim, text, release=None, code=0):
    return sim("import", "verl", "-", *(("--verl-version", release) if release else ()), scenario=text, code=code)


@pytest.mark.parametrize(
    ("more", "refusing", "accepting", "cause"),
    [
        ("data.max_response_length=8192", "0.3 0.6.1", "0.2 0.7", "max_num_batched_tokens (8192) must cover"),
        (f"{ROLLOUT}max_model_len=9000", "0.5", "0.7", "context of 9000 tokens"),
        (f"{ROLLOUT}enforce_eager=False", "0.2 0.4.1", "0.5", "need free_cache_engine=False"),
        (f"{SGLANG} {ROLLOUT}max_model_len=2048", "0.4 0.6.1", "0.7", "cover prompt + response, 4096"),
        (f"{ACTOR}ppo_micro_batch_size=16", "0.2 0.9", "", "just one of"),
        (f"{OF_ALL_DEVICES}48", "0.2 0.7", "0.1", "48 must divide ppo_mini_batch_size, 128"),
        (f"{OF_ALL_DEVICES}8", "0.1 0.7", "", "for all 16 devices"),
        (f"{ACTOR}ppo_mini_batch_size=1024", "0.3 0.9", "0.2", "more than data.train_batch_size"),
        (f"{DYNAMIC} trainer.nnodes=3 {ACTOR}ulysses_sequence_parallel_size=3", "0.5", "0.6", "24 devices must"),
        (f"{ROLLOUT}log_prob_use_dynamic_bsz=True", "0.8", "0.7", "must be the same"),
        (f"{ROLLOUT}mode=sync", "0.7", "0.6.1", "the mode sync is gone"),
        (f"{ROLLOUT}data_parallel_size=3", "0.6 0.9", "", "2 x 3 devices must divide the 16"),
        (f"{ROLLOUT}val_kwargs.do_sample=True {ROLLOUT}temperature=0", "0.3 0.9", "", "temperature above 0"),
        (f"{MODEL}lora_rank=1024", "0.6.1 0.9", "0.6", "at most 512"),
        (f"{SGLANG} {ROLLOUT}quantization=int8", "0.9", "", "only quantization is fp8"),
        (f"{CRITIC} {ROLLOUT}multi_turn.enable=True", "0.4", "0.5", "needs GRPO"),
        ("actor_rollout_ref.hybrid_engine=False", "0.2 0.8", "", "only a hybrid engine"),
        (f"{MODEL}path=meta-llama/Llama-2-7b-hf data.max_prompt_length=2048", "0.2 0.6.1", "0.7", "4096 positions"),
        (f"{MODEL}path=meta-llama/Llama-2-7b-hf {ROLLOUT}max_model_len=5000", "0.7.1 0.9", "0.6", "4096 positions"),
        (
            f"{ROLLOUT}data_parallel_size=4 {ROLLOUT}tensor_model_parallel_size=4 "
            "trainer.n_gpus_per_node=2 trainer.nnodes=8",
            "0.8",
            "0.7",
            "2 devices of a node",
        ),
        ("critic.strategy=megatron", "0.5", "0.6", "the actor's strategy"),
    ],
    ids=lambda value: value[-24:],
)
def test_an_assertion_stops_the_import_in_the_releases_that_make_it(sim, more, refusing, accepting, cause):
    for release in refusing.split():
        assert cause in run(sim, script(more), release, code=2).stderr
    for release in accepting.split():
        assert cause not in run(sim, script(more), release).stdout


@pytest.mark.parametrize(
    "more",
    [f"{ROLLOUT}enable_chunked_prefill=False", f"{ROLLOUT}max_num_batched_tokens=9216", f"{ROLLOUT}mode=async", SGLANG],
)
def test_each_way_round_the_limit_on_batched_tokens_imports(sim, more):
    job = imported(sim, script(f"data.max_response_length=8192 {more}"), "--verl-version", "0.5")
    assert job["workload"]["response_length"]["max"] == 8192


@pytest.mark.parametrize(
    ("release", "more", "expected"),
    [
        ("0.3", "", {"rpcs.ref_log_prob.model": "ref", "placement.train.entropy": True}),
        ("0.3", CRITIC, {"rpcs.train_critic.workload.minibatches": 32, "workload.minibatches": 4}),
        ("0.3", MEGATRON, {"placement.train.tp": 4, "placement.ref_log_prob.tp": 4, "placement.generate.tp": 2}),
        ("0.2", MEGATRON, {"workload.minibatches": 32}),
        ("0.5", MEGATRON, {"placement.train.tp": 1, "placement.generate.tp": 1}),
        ("0.7", CRITIC, {"placement.train.padded": False, "placement.train_critic.padded": True}),
        ("0.4", f"{ROLLOUT}enforce_eager=False {ROLLOUT}free_cache_engine=False", {"placement.generate.offload": True}),
        ("0.5", f"+{ROLLOUT}engine_kwargs.vllm.max-num-seqs=48", {"placement.generate.max_sequences": 48}),
        ("0.5", f"{ACTOR}ppo_mini_batch_size=384", {"workload.minibatches": 2}),
        ("0.9", f"{MEGATRON} {MODEL}use_remove_padding=False", {"placement.train.padded": True}),
        (
            "0.9",
            f"{SGLANG} +{ROLLOUT}engine_kwargs.sglang={{chunked_prefill_size:4096,disable_radix_cache:True}}",
            {"placement.generate.max_batched_tokens": 4096, "placement.generate.prefix_cache": False},
        ),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_release_has_its_own_defaults_and_comes_back_from_an_export_alone(sim, release, more, expected):
    first = imported(sim, script(more.replace("{", "'{").replace("}", "}'")), "--verl-version", release)
    assert {path: at(first, path) for path in expected} == expected
    again = imported(sim, sim("export", "-", "--to", "verl", scenario=first).stdout)
    assert (again["placement"], again["rpcs"]) == (first["placement"], first["rpcs"])


def test_the_first_forks_count_micro_batches_in_prompts_and_train_on_a_batch_below_the_minibatch(sim):
    text = run(sim, FIRST_FORK, "0.1").stdout
    job = sim.resolved(text)
    assert (job["workload"]["prompts"], job["workload"]["minibatches"]) == (16, 1)
    sizes = {rpc: job["placement"][rpc]["micro_batch"] for rpc in ("train", "old_log_prob")}
    assert sizes == {"train": 8 // 4 * 4, "old_log_prob": 128 // 4 * 4}
    assert job["placement"]["train"]["recompute"] == "none"
    assert "verl 0.3 and later refuse" in text
    assert imported(sim, FIRST_FORK, "--verl-version", "0.2")["placement"]["train"]["micro_batch"] == 8 // 4


@pytest.mark.parametrize(
    ("release", "more", "path", "usual"),
    [
        ("0.5", f"{ROLLOUT}max_num_seqs=48", "placement.generate.max_sequences", 1024),
        ("0.2", f"{ROLLOUT}max_num_seqs=48", "placement.generate.max_sequences", 256),
        ("0.5", f"{ROLLOUT}enforce_eager=True {SGLANG}", "placement.generate.cuda_graph", True),
        ("0.9", f"{ROLLOUT}enable_prefix_caching=False {SGLANG}", "placement.generate.prefix_cache", True),
        ("0.9", f"{ROLLOUT}max_num_batched_tokens=4096 {SGLANG}", "placement.generate.max_batched_tokens", 8192),
        ("0.9", f"{MODEL}enable_gradient_checkpointing=True {MEGATRON}", "placement.train.recompute", "none"),
        ("0.9", f"{MODEL}lora.rank=8", "models.actor.lora_rank", 0),
        ("0.9", f"{MODEL}lora_rank=8 {MEGATRON}", "models.actor.lora_rank", 0),
        ("0.9", f"critic.ulysses_sequence_parallel_size=2 {CRITIC}", "placement.train_critic.cp", 1),
        ("0.9", f"{ACTOR}megatron.use_remove_padding=False {MEGATRON}", "placement.train.padded", False),
        (
            "0.5",
            f"{REF}megatron.tensor_model_parallel_size=2 {MEGATRON} {ACTOR}use_kl_loss=True",
            "placement.ref_log_prob.tp",
            1,
        ),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_key_that_the_release_ignores_is_left_out_with_a_note(sim, release, more, path, usual):
    job = run(sim, script(more), release).stdout
    assert at(sim.resolved(job), path) == usual
    assert f"{more.partition('=')[0]} is left out" in job


def test_vllms_own_limit_follows_its_engine_and_the_device(sim):
    def limit(before="", *sets):
        job = imported(sim, before + script(), "--verl-version", "0.4", sets=sets)
        return job["placement"]["generate"]["max_sequences"]

    assert (limit(), limit("# export VLLM_USE_V1=0\n")) == (1024, 1024)
    assert (limit("export VLLM_ATTENTION_BACKEND=XFORMERS\n"), limit("", "cluster.device=a100-40gb")) == (256, 256)


@pytest.mark.parametrize(
    ("more", "release"),
    [
        (f"{ACTOR}fsdp_config.grad_offload=False", "0.2"),
        ("+trainer.val_before_train=False", "0.3"),
        (f"{ROLLOUT}multi_turn.max_turns=3", "0.4"),
        (f"{ROLLOUT}mode=sync", "0.6.1"),
        ("critic.model.fsdp_config.param_offload=True", "0.7.1"),
        ("+trainer.val_before_train=False trainer.use_v1=True", "0.9"),
        ("trainer.nnode=4", "0.9"),
    ],
)
def test_the_keys_of_a_script_tell_its_release(sim, more, release):
    assert imported(sim, script(more))["software"]["verl"] == release


def test_an_assertion_only_warns_where_an_older_release_may_be_meant(sim):
    job = run(sim, script("+trainer.val_before_train=False data.max_response_length=8192")).stdout
    assert "must cover the context" in str(sim.resolved(job)["caveats"])


@pytest.mark.parametrize(
    ("more", "release", "advice"),
    [
        ("trainer.nnode=4", None, "did you mean trainer.nnodes?"),
        (f"{ROLLOUT}tensor_parallel_size=4", None, f"did you mean {ROLLOUT}tensor_model_parallel_size?"),
        ("trainer.n-gpus-per-node=4", None, "did you mean trainer.n_gpus_per_node?"),
        ("data.train_batchsize=8", None, "did you mean data.train_batch_size?"),
        (f"{ACTOR}optim.lrr=1e-6", None, f"did you mean {ACTOR}optim.lr?"),
        ("actor_rollout_ref.rolout.n=4", None, f"did you mean {ROLLOUT}n?"),
        ("algorithm.ppo_micro=1", None, "Hydra refuses it without a +"),
        (f"{ACTOR}train_batch_size=8", None, "did you mean data.train_batch_size?"),
        ("+trainer.nnode=4", None, "nothing reads it; did you mean trainer.nnodes?"),
        (f"{ACTOR}megatron.tensor_model_parallel_size=2", None, "has the config for fsdp"),
        (f"{MODEL}lora_rank=8", "0.3", "came in 0.4"),
        (f"{ACTOR}fsdp_config.grad_offload=True", "0.5", "was last in 0.2"),
    ],
)
def test_a_key_that_verl_lacks_is_a_caveat(sim, more, release, advice):
    caveats = sim.resolved(run(sim, script(more), release).stdout)["caveats"]
    [unknown] = [caveat for caveat in caveats if caveat.startswith("unknown")]
    assert f" {more.lstrip('+').partition('=')[0]};" in unknown
    assert advice in unknown


def test_a_context_that_no_longest_prompt_fits_in_is_a_caveat(sim):
    assert "max_model_len is 900, but" in run(sim, script(f"{ROLLOUT}max_model_len=900")).stdout


def test_keys_that_verl_has_or_that_are_added_are_no_caveat(sim):
    more = f"{ACTOR}optim.lr=1e-6 +data.my_own_key=1 trainer.logger=[console] global_profiler.steps=[1] ~data.val_files"
    assert "caveats" not in sim.resolved(run(sim, script(more)).stdout)


@pytest.mark.parametrize("gap", ["\n", "  \\\n\n", " \\\n  # the devices\n", " \\ # the devices\n"])
@pytest.mark.parametrize("lost", ["trainer.nnodes", "algorithm.adv_estimator"])
def test_arguments_that_the_shell_would_lose_stop_the_import(sim, gap, lost):
    text = script().replace(f" \\\n  {lost}=", f"{gap}  {lost}=")
    assert "backslash" in run(sim, text, code=2).stderr


@pytest.mark.parametrize(
    ("day", "words", "release"),
    [
        ("2025-05-01", "", "0.4"),
        ("2025-05-01", "trainer.use_v1=False", "0.9"),
        ("2027-01-01", "", None),
        ("", "", None),
    ],
)
def test_the_date_of_a_log_bounds_the_release_of_its_launch(sim, day, words, release):
    step = "(TaskRunner pid=7) step:1 - response_length/mean:9.0 - timing_s/gen:4.0 - timing_s/step:9.0"
    log = f"{script(words)}\n\n{day} 09:35:36,315\tINFO worker.py:1832 -- Started\n{step}\n"
    assert yaml.safe_load(run(sim, log).stdout).get("software", {}).get("verl") == release


def test_the_strategy_of_an_engines_section_is_said_to_be_left_out(sim):
    job = imported(sim, script(f"{ACTOR}fsdp_config.strategy=fsdp2"))
    assert job["placement"]["train"]["fsdp_version"] == 1
    for strategy in ("fsdp", "fsdp2"):
        written = run(sim, script(f"{ACTOR}fsdp_config.strategy=fsdp2 {ACTOR}strategy={strategy}")).stdout
        assert ("fsdp_config.strategy is left out" in written) == (strategy == "fsdp")


def test_veomnis_reference_inherits_the_size_of_a_shard(sim):
    job = imported(sim, script(f"model_engine=veomni {ACTOR}use_kl_loss=True {ACTOR}veomni.fsdp_size=4"))
    assert [job["placement"][rpc]["shard_size"] for rpc in ("train", "ref_log_prob")] == [4, 4]


@pytest.mark.parametrize("ep", [1, 8])
def test_veomni_keeps_no_whole_gradients(sim, ep):
    job = imported(
        sim, script(f"model_engine=veomni {MODEL}path=Qwen/Qwen3-30B-A3B {ACTOR}veomni.expert_parallel_size={ep}")
    )

    def gradients(release):
        memory = sim.json("memory", "-", scenario=job, sets=[f"software.verl={release}"], code=(0, 3))
        return memory["rpcs"]["train"]["stages"][0]["by_kind"]["gradients"]

    assert gradients("0.9") == gradients("0.8")


def test_veomni_is_fsdp2_with_experts(sim):
    sizes = f"{ACTOR}veomni.ulysses_parallel_size=2 {ACTOR}veomni.expert_parallel_size=8"
    job = imported(sim, script(f"model_engine=veomni {MODEL}path=Qwen/Qwen3-30B-A3B {ACTOR}use_kl_loss=True {sizes}"))
    for rpc in ("train", "ref_log_prob"):
        assert [job["placement"][rpc][key] for key in ("backend", "fsdp_version", "cp", "ep")] == ["fsdp", 2, 2, 8]
