"""What version 1 wrote still opens, and what it offered is still there. The files in v1/ never change."""

import csv
import json
import re
from pathlib import Path

import h5py
import pytest

V1 = Path(__file__).parent / "v1"
INTERFACE = json.loads((V1 / "interface.json").read_text())
JSON_COMMANDS = {
    "run": ["scenario.yaml", "--no-trace"],
    "memory": ["scenario.yaml", "--rpc=train"],
    "fit": ["scenario.yaml"],
    "search": ["scenario.yaml", "--evaluations=200"],
    "sweep": ["scenario.yaml", "--vary=workload.prompts=64,128"],
    "analyze": ["trace.h5"],
    "compare": ["trace.h5", "scenario.yaml"],
}
# Their keys come and go with the estimates.
OPEN_MAPS = ("by_kind", "by_rpc", "time_parts_s", "differences", "placement", "changes", "idle", "tree", "notes")


def fields(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    below = (fields(item, f"{path}.{key}") for key, item in value.items() if key not in OPEN_MAPS)
    return {f"{path}.{key}" for key in value}.union(*below)


def output_of(sim, command):
    file, *flags = JSON_COMMANDS[command]
    return sim.json(command, V1 / file, *(V1 / word if "." in word and "=" not in word else word for word in flags))


@pytest.mark.parametrize("command", INTERFACE["fields"])
def test_json_fields_stay(sim, command):
    assert set(INTERFACE["fields"][command]) <= fields(output_of(sim, command))


def test_flags_and_keys_stay(sim):
    for command, flags in INTERFACE["flags"].items():
        assert set(flags) <= set(re.findall(r"^  (--[\w-]+)", sim(command, "--help").stdout, re.MULTILINE))
    assert set(INTERFACE["keys"]) <= {f"{key['section']}: {key['name']}" for key in sim.json("list", "keys")}
    for topic, names in INTERFACE["names"].items():
        assert set(names) <= {row["name"] for row in sim.json("list", topic)}


# Between them, these changes to the example reach every released constant.
JOBS = [
    ["placement.generate.cuda_graph=false", "placement.generate.memory_fraction=0.2", "software.verl=0.8"],
    [
        "models.actor=qwen3-30b-a3b",
        "placement.generate={mesh: all, tp: 2, precision: fp8, offload: true}",
        "placement.train={mesh: all, tp: 2, ep: 16, etp: 1, micro_tokens: 16k, cpu_optimizer: true}",
        "placement.ref_log_prob={mesh: all, tp: 4, sequence_parallel: false, micro_tokens: 16k}",
    ],
]


@pytest.mark.parametrize(
    "constant", csv.DictReader((V1 / "constants.csv").read_text().splitlines()), ids=lambda row: row["name"]
)
def test_a_released_constant_takes_its_old_range_and_still_has_an_effect(sim, constant):
    def at(end, job):
        sets = [*job, "workload.prompts=64", f"calibration.{constant['owner']}.{constant['name']}={constant[end]}"]
        return sim.result(sim.example("grpo-7b"), sets=sets)

    assert any(at("low", job) != at("high", job) for job in JOBS)


@pytest.mark.parametrize(
    ("old", "successor"),
    [
        ("backend.runtime_memory=2GiB", "device.context_memory=0"),
        ("megatron.expert_imbalance=1.5", "verl.router_skew=0"),
        ("vllm.expert_speed=0.5", "device.fused_expert_speed=1"),
        ("verl.offload_efficiency=0.5", "vllm.sleep_efficiency=0.5"),
    ],
)
def test_a_constant_that_covers_less_than_it_did_names_its_successor(sim, old, successor):
    def warnings(*constants):
        return sim("check", sim.example("grpo-7b"), sets=[f"calibration.{one}" for one in constants]).stderr

    name = re.split("[.=]", successor)[1]
    assert name in warnings(old)
    assert name not in warnings(old, successor)


def test_the_trace_opens_whole(sim):
    with h5py.File(V1 / "trace.h5") as trace:
        result = json.loads(trace["result"][()])
        instances = len(trace["instances"])
        resolved = trace["scenario"][()].decode()
    assert sim.json("analyze", V1 / "trace.h5")["critical_path_s"] == pytest.approx(result["makespan_s"])
    sim("export", V1 / "trace.h5", "--to", "csv", "--output", "tables")
    assert len((sim.folder / "tables/instances.csv").read_text().splitlines()) == instances + 1
    assert sim.result("-", scenario=resolved)["rpcs"].keys() == result["rpcs"].keys()


@pytest.mark.parametrize("name", ["trace.h5", "sweep.h5"])
def test_a_saved_file_gives_a_page(sim, name):
    sim("report", V1 / name, "--output", "page.html")
    assert "<script" in (sim.folder / "page.html").read_text()
