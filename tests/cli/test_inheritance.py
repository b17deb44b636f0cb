"""Configs that build on other files, and OmegaConf's interpolation."""

import pytest
import yaml


def write(sim, files):
    for name, content in files.items():
        (sim.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (sim.folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def imported(sim, files, *words, code=0):
    """Imports the first of the files. Beside them lie the two examples, as nemo.yaml and areal.yaml."""
    examples = sim.root / "scenarios/examples/frameworks"
    write(sim, {"nemo.yaml": (examples / "nemo-rl-grpo.yaml").read_text()})
    write(sim, {"areal.yaml": (examples / "areal-grpo.yaml").read_text()} | files)
    done = sim("import", next(iter(files)), *words, code=code)
    return yaml.safe_load(done.stdout) if code == 0 else done.stderr


def test_parents_are_relative_to_their_child_and_the_later_wins(sim):
    files = {
        "a/b/job.yaml": {"defaults": ["../first.yaml", "second.yaml"], "grpo": {"num_prompts_per_step": "???"}},
        "a/first.yaml": {"defaults": "../nemo.yaml", "cluster": {"num_nodes": 2}, "grpo": {"num_prompts_per_step": 96}},
        "a/b/second.yaml": {"cluster": {"num_nodes": 4}, "policy": {"max_total_sequence_length": 1024}},
    }
    job = imported(sim, files)
    assert (job["cluster"]["nodes"], job["workload"]["prompts"]) == (4, 96)
    # Interpolation comes after the merge.
    assert job["placement"]["train"]["micro_tokens"] == 2048


def test_a_section_with_the_marker_replaces_its_parents(sim):
    def samples(marker):
        own = {"defaults": "nemo.yaml", "grpo": {"_override_": marker, "num_prompts_per_step": 32}}
        return imported(sim, {"job.yaml": own})["workload"]["samples_per_prompt"]

    assert (samples(False), samples(True)) == (8, 16)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"job.yaml": "defaults: gone/base.yaml\npolicy: {}"}, "gone/base.yaml, which is missing"),
        ({"job.yaml": "defaults: gone.yaml\ncluster: {}"}, "gone.yaml, which is missing"),
        (
            {"job.yaml": "defaults: b.yaml\ncluster: {}", "b.yaml": "a:\n\tb: 1"},
            "b.yaml:2:1: YAML does not allow a tab",
        ),
        ({"job.yaml": "defaults: /dev/zero\npolicy: {}"}, "a pipe or a device"),
        ({"job.yaml": "defaults: b.yaml\npolicy: {}", "b.yaml": "defaults: job.yaml"}, "in a circle"),
        ({"job.yaml": "defaults: [{a: b}]\npolicy: {}"}, "expected the path of a file"),
        ({"job.yaml": "defaults: b.yaml\npolicy: {}", "b.yaml": "[1]"}, "b.yaml:1:1: expected a config"),
        ({"job.yaml": "defaults: [gone]\nactor: {}"}, "gone.yaml, which is missing"),
        ({"job.yaml": "defaults: [areal, override size: big]\nactor: {}"}, "cannot be overridden"),
        ({"job.yaml": "defaults: nemo.yaml\npolicy: {a: {b: '${policy.a}'}}"}, "refers to itself"),
        (
            {f"{n}.yaml": f"defaults: [{n + 1}.yaml, {n + 1}.yaml]\npolicy: {{}}" for n in range(12)} | {"12.yaml": ""},
            "at most 256 times",
        ),
    ],
)
def test_a_broken_inheritance_is_named(sim, files, message):
    assert message in imported(sim, files, code=2)


@pytest.mark.parametrize(
    ("value", "words", "tokens"),
    [
        ("${add:${mul:4096, 2}, 64}", [], 8256),
        ("${max:${div:${..max_total_sequence_length},2}, 5000}", [], 5000),
        ("${.logprob_mb_tokens}", [], 16384),
        ("${oc.select:policy.nothing,6000}", [], 6000),
        ("${oc.env:BUDGET,7000}", [], 7000),
        ("${oc.env:BUDGET,7000}", ["--env", "BUDGET=9000"], 9000),
    ],
)
def test_interpolation(sim, value, words, tokens):
    own = {"defaults": "nemo.yaml", "policy": {"sequence_packing": {"train_mb_tokens": value}}}
    assert imported(sim, {"job.yaml": own}, *words)["placement"]["train"]["micro_tokens"] == tokens


@pytest.mark.parametrize(
    ("name", "text", "launch"),
    [
        ("x.yaml", "defaults: nemo.yaml\ncluster: {num_nodes: 2}", "python examples/run_grpo.py --config x.yaml"),
        ("x.toml", "[orchestrator]\nbatch_size = 64\ngroup_size = 8", "uv run rl @ x.toml --model.name Qwen/Qwen3-4B"),
    ],
)
def test_a_config_that_the_script_writes_or_edits_is_not_read_from_the_disk(sim, name, text, launch):
    written = imported(sim, {"run.sh": f"cat > {name} <<'E'\n{text}\nE\n{launch}", name: ""})
    assert written == imported(sim, {"run.sh": launch, name: text})
    assert f"the config {name} depends" in imported(sim, {"run.sh": f"sed -i s/2/4/ {name}\n{launch}"}, code=2)


def test_a_variable_without_a_value_is_not_guessed(sim):
    own = {"defaults": "nemo.yaml", "cluster": {"num_nodes": "${oc.env:NODES}"}}
    assert "cannot be resolved" in imported(sim, {"job.yaml": own}, code=2)


def test_a_reference_may_stand_for_a_whole_map(sim):
    base = {"defaults": "nemo.yaml", "engine": {"tensor_parallel_size": 2, "gpu_memory_utilization": 0.5}}
    base["policy"] = {"generation": {"vllm_cfg": "${engine}"}}
    child = {"defaults": "base.yaml", "policy": {"generation": {"vllm_cfg": {"tensor_parallel_size": 4}}}}
    for files, tp in [({"base.yaml": base}, 2), ({"child.yaml": child}, 4)]:
        generate = imported(sim, files)["placement"]["generate"]
        assert (generate["tp"], generate["memory_fraction"]) == (tp, 0.5)


@pytest.mark.parametrize(
    ("defaults", "samples"),
    [
        (["areal"], 3),
        (["areal", "few", "_self_"], 3),
        (["areal", "_self_", "few"], 2),
        (["areal", "_self_", {"gconfig": "five"}], 5),
        (["areal", "_self_", {"sizes@gconfig": "six"}], 6),
        (["areal", "_self_", {"sizes": "seven"}], 7),
        (["areal", "_self_", "sizes/../few@_global_"], 2),
        (["areal", "_self_", {"optional gconfig": "gone"}, {"sizes": None}], 3),
        (["areal", "_self_", "chooses"], 5),
        (["areal", "_self_", "chooses", {"override gconfig": "nine"}], 9),
    ],
)
def test_hydra_composes_in_order_and_into_packages(sim, defaults, samples):
    files = {
        "job.yaml": {"defaults": defaults, "gconfig": {"n_samples": 3}},
        "few.yaml": {"gconfig": {"n_samples": 2}},
        "chooses.yaml": {"defaults": [{"gconfig": "five"}]},
        "gconfig/five.yaml": {"n_samples": 5},
        "gconfig/nine.yaml": {"n_samples": 9},
        "sizes/six.yaml": {"n_samples": 6},
        "sizes/seven.yaml": "# @package _global_\ngconfig: {n_samples: 7}",
    }
    job = imported(sim, files)
    assert (job["framework"], job["workload"]["samples_per_prompt"]) == ("areal", samples)
