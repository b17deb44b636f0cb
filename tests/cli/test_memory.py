"""`sim memory` and `sim fit`."""

import json
from pathlib import Path

import pytest

MEASURED = Path(__file__).parents[2] / "scenarios/measured"
# The page names the reports that are not flagged, and test_accuracy.py holds it to that.
NOT_FLAGGED = (MEASURED.parents[1] / "docs/accuracy.md").read_text()
FAILED = [
    case
    for path in sorted(MEASURED.glob("*.json"))
    for case in json.loads(path.read_text())
    if case["measured"].get("fits") is False and f"`{case['id']}`" not in NOT_FLAGGED
]


def test_a_stage_of_deepseek_takes_one_screen(sim):
    stages = sim("memory", sim.example("deepseek-v3"), "--rpc", "train").stdout.split("\n\n")[:-1]
    assert len(stages) == 16
    assert max(len(stage.splitlines()) for stage in stages) <= 35
    assert "moe_layer (recomputed) x 4" in stages[1]


def test_the_totals_of_the_tree_are_the_ledgers(sim):
    sets = ["placement.train.recompute=none"]
    rpcs = sim.json("memory", sim.example("deepseek-v3"), sets=sets, code=3)["rpcs"]
    groups = sim.result(sim.example("deepseek-v3"), sets=sets)["groups"]
    assert len(groups) == 16
    # The loss peaks at 12 bytes a logit and keeps 4. Beside it there are only a few bytes for each token.
    loss_scratch = 17408 * ((12 - 4) * 129280 / 2 + 16)
    for group, stage in zip(groups, rpcs["train"]["stages"], strict=True):
        tree, kinds = stage["tree"], stage["by_kind"]
        assert stage["devices"] == group["devices"]
        assert stage["total_bytes"] == sum(kinds.values()) + stage["other_copies_bytes"]
        assert max(stage["total_bytes"], rpcs["generate"]["stages"][0]["total_bytes"]) == group["peak_bytes"]
        assert kinds["weights"] == 2 * tree["parameters"]
        assert tree["parameters"] == sum(child["parameters"] for child in tree["children"])
        held = tree["activation_bytes"] * stage["micro_batches_in_flight"]
        assert held <= kinds["activations"] + kinds.get("logits", 0) <= held + loss_scratch


@pytest.mark.parametrize("case", FAILED, ids=[case["id"] for case in FAILED])
def test_a_run_that_failed_is_made_to_fit(sim, case):
    advice = sim.json("fit", "-", "--output", "fitted.yaml", scenario=case["scenario"])
    assert not advice["fits"]
    assert sim.result("fitted.yaml", code=0)["step_s"] == advice["changes"][0]["step_s"]


@pytest.mark.parametrize(
    "sets",
    [
        ["placement.train.recompute=none", "placement.train.micro_tokens=32k"],
        ["placement.generate.offload=false", "placement.generate.memory_fraction=0.9"],
        ["placement.generate.memory_fraction=0.05"],
        ["models.actor=qwen2.5-72b", "software.verl=0.8"],
        ["cluster.host_memory=150GiB", "placement.train.offload=true"],
        ["framework=none", "placement.train={mesh: all, micro_batch: 4}", "models.actor=qwen3-30b-a3b"],
        ["placement.train.offload=true", "placement.train.cpu_optimizer=true"],
    ],
)
def test_every_change_does_what_it_says(sim, sets):
    changes = sim.json("fit", sim.example("grpo-7b"), sets=sets)["changes"]
    assert changes
    assert [change["step_s"] for change in changes] == sorted(change["step_s"] for change in changes)
    for change in changes:
        assert all(assignment.startswith("placement.") for assignment in change["set"])
        result = sim.result(sim.example("grpo-7b"), sets=sets + change["set"], code=0)
        assert (result["step_s"], result["peak_bytes"]) == (change["step_s"], change["peak_bytes"])


def test_long_sequences_get_their_logits_chunked(sim):
    sets = ["workload.response_length={mean: 8000, max: 80k}", "placement.train.micro_tokens=84000"]
    changes = sim.json("fit", sim.example("grpo-7b"), sets=sets)["changes"]
    assert any("logits_chunk" in assignment for change in changes for assignment in change["set"])


@pytest.mark.parametrize("model", ["llama-3.1-8b", "qwen3-32b", "llama-3.1-70b"])
def test_the_fewest_stages_are_the_least_that_fit(sim, model):
    scenario = {
        "cluster": {"device": "h100-80gb", "nodes": 8},
        "models": {"actor": model},
        "algorithm": "sft",
        "workload": {"prompts": 64, "prompt_length": 0, "response_length": 4096},
        "placement": {"train": {"mesh": "all", "pp": 16, "recompute": "full"}},
    }
    depths = (1, 2, 4, 8, 16)
    fitting = [pp for pp in depths if sim.result("-", scenario=scenario, sets=[f"placement.train.pp={pp}"])["fits"]]
    assert sim.json("fit", "-", scenario=scenario)["fewest_stages"]["train"]["pp"] == fitting[0]


def test_where_nothing_helps_it_says_how_many_nodes_would(sim):
    sets = ["models.actor=llama-3.1-405b", "cluster.nodes=1", "cluster.host_memory=1TiB"]
    advice = sim.json("fit", sim.example("from-config"), "--output", "none.yaml", sets=sets, code=3)
    assert advice["changes"] == []
    assert not (sim.folder / "none.yaml").exists()
    larger = advice["on_more_nodes"]
    assert larger["set"][0] == f"cluster.nodes={advice['nodes_needed']}"
    assert sim.result(sim.example("from-config"), sets=sets + larger["set"], code=0)["step_s"] == larger["step_s"]
