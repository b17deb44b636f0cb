"""Every sync of tests/data/weight_sync.csv is predicted, and docs/accuracy.md shows how well."""

import csv
import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ROWS = {row["id"]: row for row in csv.DictReader((ROOT / "tests/data/weight_sync.csv").read_text().splitlines())}
JOBS = yaml.safe_load((ROOT / "tests/data/weight_sync.yaml").read_text())

# A prediction must be within a factor of 2, but for these known misses, whose factors are a little above today's.
WORST_FACTOR = {
    "ckpt-deepseek-v3.1-256": 2.4,
    "ckpt-kimi-k2-instruct-256": 2.2,
}


def scenario_of(row, job):
    sources, destinations = int(row["src_gpus"]), int(row["dst_gpus"])
    first = sources if row["placement"] == "split" else 0
    return {
        "framework": job["framework"],
        "software": job.get("software", {}),
        "calibration": job.get("calibration", {}),
        "cluster": {"device": {"H100": "h100-80gb", "": "h100-80gb"}.get(row["gpu"], row["gpu"]), "nodes": 64},
        "models": {"actor": job["model"]},
        "workload": {"iterations": 2, "prompts": 256, "prompt_length": 16, "response_length": 16},
        "rpcs": {
            "generate": {"type": "generate", "model": "actor"},
            "train": {"type": "train", "model": "actor", "after": ["generate"]},
        },
        "placement": {
            "generate": job["generate"] | {"mesh": f"{first}-{first + destinations - 1}", "backend": "vllm"},
            "train": job["train"] | {"mesh": f"0-{sources - 1}"},
        },
    }


@pytest.mark.parametrize("name", ROWS)
def test_a_sync_has_not_got_worse_and_is_as_published(sim, name):
    measured = float(ROWS[name]["seconds"])
    predicted = sim.result("-", scenario=scenario_of(ROWS[name], JOBS[name]))["rpcs"]["generate"]["sync_s"]
    ratio = predicted / measured
    assert max(ratio, 1 / ratio) < WORST_FACTOR.get(name, 2)
    figures = re.escape(f"| {measured:.2f} s | {predicted:.2f} s | {ratio:.2f} |")
    assert re.search(rf"(?m)^\| `{re.escape(name)}` \|.*{figures}$", (ROOT / "docs/accuracy.md").read_text())
