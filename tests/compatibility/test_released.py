"""What version 1 wrote still opens, and what it offered is still there. The files in v1/ never change."""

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
