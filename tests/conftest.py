import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]


class Sim:
    """The built program, run in a folder of its own."""

    root = ROOT
    is_sanitized = os.environ.get("SIM_SANITIZE") == "ON"
    program = os.environ.get("SIM", str(ROOT / "build/bin/sim"))

    def __init__(self, folder):
        self.folder = folder

    def example(self, name):
        return ROOT / "scenarios/examples" / f"{name}.yaml"

    def __call__(self, *words, scenario=None, sets=(), code=0, **options):
        """A `scenario` goes to standard input. `code` is the exit code expected, or a tuple of them."""
        command = [self.program, *map(str, words), *(word for text in sets for word in ("--set", text))]
        text = scenario if isinstance(scenario, str | None) else json.dumps(scenario)
        done = subprocess.run(command, input=text, cwd=self.folder, capture_output=True, text=True, **options)
        assert done.returncode in (code if isinstance(code, tuple) else (code,)), done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def resolved(self, scenario):
        return yaml.safe_load(self("check", "-", "--resolved", scenario=scenario).stdout)

    def job(self, scenario):
        """The resolved scenario without its caveats, which depend on how a launch file spelt the job."""
        return {key: value for key, value in self.resolved(scenario).items() if key != "caveats"}

    def result(self, file, code=(0, 3), **options):
        return self.json("run", file, "--no-trace", code=code, **options)


@pytest.fixture
def sim(tmp_path):
    return Sim(tmp_path)
