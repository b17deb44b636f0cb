"""Which releases a scenario runs, and what follows from them for the user."""

import json
import re

import pytest
import yaml


def job(**changes):
    return {
        "framework": "verl",
        "cluster": {"device": "h100-80gb", "nodes": 8},
        "models": {"actor": "qwen2.5-32b"},
        "algorithm": "grpo",
        "workload": {"prompts": 256, "samples_per_prompt": 8, "prompt_length": 512, "response_length": 4096},
        "placement": {
            "generate": {"mesh": "all", "tp": 4, "memory_fraction": 0.7, "offload": True},
            "train": {"mesh": "all", "backend": "fsdp", "recompute": "full", "micro_batch": 4},
            "old_log_prob": {"like": "train"},
        },
    } | changes


@pytest.mark.parametrize(
    ("changes", "used"),
    [
        ({}, {"verl": "0.9", "vllm": "0.24"}),
        ({"software": {"verl": "0.6.1"}}, {"verl": "0.6.1", "vllm": "0.11"}),
        ({"software": {"vllm": "0.10.2rc1"}}, {"verl": "0.9", "vllm": "0.10.2"}),
        ({"software": {"date": "2025-08"}}, {"date": "2025-08", "verl": "0.5", "vllm": "0.8.5"}),
        ({"software": {"date": "2025-08", "vllm": "0.10"}}, {"date": "2025-08", "verl": "0.5", "vllm": "0.10"}),
        ({"software": {"date": "2025-08"}, "framework": "none"}, {"date": "2025-08", "vllm": "0.10"}),
        ({"software": {"verl": "v0.9.2"}}, {"verl": "0.9.2", "vllm": "0.24"}),
    ],
)
def test_a_release_is_given_or_shipped_or_the_newest_at_the_date(sim, changes, used):
    assert sim.resolved(job(**changes))["software"] == used
    assert sim.result("-", scenario=job(**changes))["software"] == used
    done = sim("run", "-", "--no-trace", scenario=job(**changes), code=(0, 3))
    assert f"vllm {used['vllm']}" in done.stdout
    assert done.stderr == ""


def test_a_release_stays_text_through_every_file(sim):
    text = yaml.safe_dump(job()) + "software: {verl: 0.8, vllm: 0.10}\n"
    sim("search", "-", "--evaluations=50", "--output=best.yaml", scenario=text)
    assert yaml.safe_load((sim.folder / "best.yaml").read_text())["software"] == {"verl": "0.8", "vllm": "0.10"}
    assert sim.result("best.yaml", sets=["software.vllm=0.20"])["software"]["vllm"] == "0.20"


@pytest.mark.parametrize(
    ("software", "warning"),
    [
        ({"verl": "3.0"}, "so this is taken as 0.9"),
        ({"vllm": "0.1"}, "so this is taken as 0.4"),
        ({"date": "2021-01"}, "no release of verl is known before 2024-12"),
        ({"slime": "0.2"}, "software.slime: has no effect: the framework is verl"),
        ({"sglang": "0.4"}, "software.sglang: has no effect: no estimate uses sglang"),
    ],
)
def test_a_release_that_is_not_used_as_given_gets_a_warning(sim, software, warning):
    assert warning in sim("check", "-", scenario=job(software=software)).stderr


@pytest.mark.parametrize(
    ("software", "error"),
    [
        ({"date": "2026-13"}, "such as 2026-03"),
        ({"date": "March 2026"}, "such as 2026-03"),
        ({"verl": "latest"}, "such as 0.6.1"),
        ({"vlm": "0.9"}, "did you mean 'vllm'"),
        ("0.9", "software"),
    ],
)
def test_a_mistake_is_refused(sim, software, error):
    assert error in sim("check", "-", scenario=job(software=software), code=2).stderr


def test_deferred_reduction_overrides_the_release_and_an_export_warns_of_it(sim):
    def gradients(*sets):
        memory = sim.json("memory", "-", scenario=job(), sets=list(sets), code=(0, 3))
        return memory["rpcs"]["train"]["stages"][0]["by_kind"]["gradients"]

    at_once = "placement.train.deferred_reduction=false"
    assert gradients(at_once) == gradients("software.verl=0.8") < gradients()
    assert "deferred_reduction" in sim("export", "-", "--to", "verl", scenario=job(), sets=[at_once]).stderr


def test_the_resolved_scenario_has_the_frameworks_defaults_and_the_same_result(sim):
    resolved = sim.resolved(job())
    placement = resolved["placement"]
    assert (placement["train"]["fsdp_version"], placement["generate"]["routing"]) == (1, "least_loaded")
    assert (placement["train"]["entropy"], placement["old_log_prob"]["entropy"]) == (False, True)
    assert sim.result("-", scenario=resolved) == sim.result("-", scenario=job())


def test_a_job_that_no_longer_fits_names_the_release_that_is_the_cause(sim):
    (note,) = sim.result("-", scenario=job(), code=3)["notes"]
    assert "From verl 0.9, FSDP keeps the whole gradient" in note
    assert note in sim("run", "-", "--no-trace", scenario=job(), code=3).stdout
    assert sim.result("-", scenario=job(), sets=[note.split("--set ")[1]], code=0)["notes"] == []


def test_a_pass_on_the_trainers_copy_holds_the_weights_as_the_trainer_does(sim):
    unaware = {"mesh": "all", "backend": "fsdp"}
    scenario = job(software={"verl": "0.8"})
    scenario["placement"]["old_log_prob"] = unaware
    sets = ["placement.train.cpu_optimizer=true", "placement.generate.memory_fraction=0.9"]
    (group,) = sim.result("-", scenario=scenario, sets=sets)["groups"]
    assert group["peak_during"] == "generate"
    assert group["by_kind"]["weights"] == pytest.approx(2 * 32.76e9 / 4, rel=0.001), "only the engine's are there"


def test_what_is_reserved_can_be_more_than_what_is_needed(sim):
    sets = ["placement.generate.memory_fraction=0.3"]
    (group,) = sim.result("-", scenario=job(software={"verl": "0.8"}), sets=sets, code=0)["groups"]
    runtime = group["by_kind"]["runtime"]
    assert group["peak_bytes"] < group["reserved_bytes"] + runtime <= group["capacity_bytes"]


def risky_job():
    scenario = job(software={"verl": "0.5"}, models={"actor": "qwen2.5-7b"}, cluster={"device": "h100-80gb"})
    scenario["workload"]["response_length"] = {"mean": 1500, "max": 12000}
    scenario["placement"]["train"]["micro_batch"] = 8
    return scenario


def test_the_chance_of_a_later_overflow_and_what_makes_it_zero(sim):
    result = sim.result("-", scenario=risky_job(), code=0)
    (overflow,) = result["overflows"]
    assert overflow["rpc"] == "train"
    assert 0.01 < result["overflow_chance"] == pytest.approx(overflow["chance"])
    assert re.search(
        r"Chance of running out of memory: .* in 1,000 steps", sim("run", "-", scenario=risky_job()).stdout
    )

    def under(*sets, code=0):
        return sim.result("-", scenario=risky_job(), sets=[f"placement.train.{one}" for one in sets], code=code)

    tokens = overflow["safe_micro_tokens"]
    assert under(f"micro_batch={overflow['safe_micro_batch']}")["overflow_chance"] == 0
    assert under("micro_batch=null", f"micro_tokens={tokens}")["overflow_chance"] == 0
    assert under("micro_batch=null", f"micro_tokens={tokens + 2}", code=3)["overflow_chance"] is None


def job_of_one_micro_batch(**train):
    """Under verl 0.9 it fits only while a replica's 8 sequences make one micro-batch."""
    scenario = job(cluster={"device": "h100-80gb", "nodes": 4})
    scenario["workload"] = {"prompts": 64, "samples_per_prompt": 8, "minibatches": 2, "prompt_length": 256}
    scenario["workload"]["response_length"] = {"mean": 800, "max": 4096}
    scenario["placement"]["generate"]["memory_fraction"] = 0.4
    del scenario["placement"]["train"]["micro_batch"]
    scenario["placement"]["train"] |= {"logits_chunk": 1024} | train
    return scenario


def test_the_chance_of_a_second_micro_batch_falls_steadily_as_the_budget_grows(sim):
    budgets = [16000, 20000, 23000, 23500, 28000, 8 * (256 + 4096)]
    results = [sim.result("-", scenario=job_of_one_micro_batch(micro_tokens=one), code=0) for one in budgets]
    chances = [result["overflow_chance"] for result in results]
    assert chances == sorted(set(chances), reverse=True)
    assert chances[0] > 0.9
    assert chances[-1] == 0
    (overflow,) = results[0]["overflows"]
    assert (overflow["safe_micro_tokens"], overflow["safe_micro_batch"]) == (budgets[-1], 8)
    assert sim.result("-", scenario=job_of_one_micro_batch(micro_batch=8), code=0)["overflow_chance"] == 0


def test_fit_finds_the_lone_micro_batch_and_gives_the_risk_of_each_change(sim):
    scenario = job_of_one_micro_batch(micro_tokens=8192)
    changes = json.loads(sim("fit", "-", "--json", scenario=scenario).stdout)["changes"]
    assert any("placement.train.micro_tokens" in " ".join(change["set"]) for change in changes)
    for change in changes:
        after = sim.result("-", scenario=scenario, sets=change["set"], code=0)
        assert change["overflow_chance"] == pytest.approx(after["overflow_chance"])


def test_search_warns_of_a_later_overflow_as_run_does(sim, tmp_path):
    found = tmp_path / "found.yaml"
    scenario = job_of_one_micro_batch(micro_tokens=16000)
    warning = re.compile(r"Chance of running out of memory.*")
    assert not warning.findall(sim("search", "-", "--evaluations", 500, scenario=scenario).stdout)
    said = warning.findall(sim("search", "-", "--keep", "train", "--output", found, scenario=scenario).stdout)
    assert said
    assert said == warning.findall(sim("run", found).stdout)


def test_fit_moves_every_rpc_of_an_fsdp_copy_to_the_host_together(sim, tmp_path):
    scenario = job(cluster={"device": "rtx-4090", "nodes": 1, "devices_per_node": 2}, models={"actor": "qwen2.5-3b"})
    scenario["workload"] = {"prompts": 16, "samples_per_prompt": 4, "prompt_length": 256, "response_length": 512}
    scenario["placement"]["generate"]["tp"] = 1
    changes = json.loads(sim("fit", "-", "--json", scenario=scenario).stdout)["changes"]
    said = [one for change in changes for one in change["set"] if "cpu_optimizer" in one]
    assert set(said) == {"placement.train.cpu_optimizer=true"}


@pytest.mark.parametrize(("release", "warns"), [("0.8", False), ("0.9", True)])
def test_a_constant_that_a_release_has_no_use_for_gets_a_warning(sim, release, warns):
    scenario = job(software={"verl": release}, calibration={"verl": {"batch_token_overhead": "2us"}})
    assert ("batch_token_overhead: has no effect" in sim("check", "-", scenario=scenario).stderr) == warns


def test_the_seed_does_not_change_the_peak(sim):
    peaks = {sim.result("-", scenario=risky_job(), sets=[f"workload.seed={seed}"])["peak_bytes"] for seed in range(4)}
    assert len(peaks) == 1


def test_dealing_requests_in_turn_parts_the_samples_that_share_a_prompt(sim):
    def generation(routing):
        sets = [f"placement.generate.routing={routing}", "workload.prompt_length=8192", "workload.response_length=16"]
        return sim.result("-", scenario=job(), sets=sets)["rpcs"]["generate"]["time_parts_s"]["compute"]

    assert generation("round_robin") == generation("least_loaded")
    assert generation("round_robin") == pytest.approx(8 * generation("split"), rel=0.15)


def test_batches_above_the_largest_cuda_graph_are_launched_from_the_host(sim):
    def generation(graphs, eager=1):
        sets = [f"placement.generate.cuda_graph={graphs}", "models.actor=qwen2.5-1.5b"]
        sets += [f"calibration.engine.eager_slowdown={eager}"]
        return sim.result("-", scenario=job(), sets=sets)["rpcs"]["generate"]["time_s"]

    assert generation("false", eager=2) > 1.3 * generation("false")
    assert generation(64, eager=2) == generation(64)
    assert generation("true") <= generation(128) < 0.9 * generation(64)
    assert generation(64) == pytest.approx(generation("false"), rel=0.01)


def test_a_node_holds_its_processes_and_ray_kills_before_the_ram_is_full(sim):
    used = sim.result("-", scenario=job(software={"verl": "0.8"}))["host_peak_bytes"]
    assert used >= (10 + 8 * 2 * 4) * 2**30

    def problems(ram):
        sets = [f"cluster.host_memory={int(ram)}B"]
        return [one["kind"] for one in sim.result("-", scenario=job(software={"verl": "0.8"}), sets=sets)["problems"]]

    assert problems(used / 0.96) == ["host_memory"]
    assert problems(used / 0.94) == []


def test_an_edition_has_its_own_values_and_a_backends_calibration_still_wins(sim):
    def generation(vllm, *sets):
        sets = ["framework=none", f"software.vllm={vllm}", "placement.generate.async_scheduling=false", *sets]
        return sim.result(sim.example("grpo-7b"), sets=sets)["rpcs"]["generate"]["time_s"]

    slower = "calibration.vllm-v0.step_overhead=20ms"
    assert generation("0.7", slower) > 1.5 * generation("0.7")
    assert generation("0.8", slower) == generation("0.8")
    assert generation("0.7", "calibration.vllm.step_overhead=20ms") == generation("0.7", slower)
    assert "no RPC uses vllm-v0" in sim("run", sim.example("grpo-7b"), "--no-trace", sets=[slower]).stderr


def test_nemo_rl_parks_its_optimizer_in_a_sync_only_where_the_engine_shares_its_devices(sim):
    def parking(example):
        def sync(efficiency):
            sets = ["framework=nemo-rl", f"calibration.nemo-rl.pageable_efficiency={efficiency}"]
            return sim.result(sim.example(example), sets=sets)["rpcs"]["generate"]["sync_s"]

        return sync(0.5) - sync(1)

    parameters = sim.result(sim.example("grpo-7b"))["models"]["actor"]["parameters"]
    assert parking("grpo-7b") == pytest.approx(8 * parameters / 16 / 64e9, rel=0.01)
    assert parking("grpo-7b-split") == 0
