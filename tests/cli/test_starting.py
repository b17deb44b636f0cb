"""What a new user meets: the help, a starter scenario, and an editor's schema."""

import json
import re

import jsonschema
import pytest
import yaml


def test_every_command_has_help_with_an_example_of_real_flags(sim):
    commands = re.findall(r"^  sim (\w+)", sim("--help").stdout, re.MULTILINE)
    assert {"init", "run", "search", "import", "schema"} <= set(commands)
    manual = (sim.root / "docs/commands.md").read_text()
    for command in commands:
        flags, example = sim(command, "--help").stdout.split("\nExample: ")
        assert example.startswith(f"sim {command} ")
        assert all(f"  {flag} " in flags for flag in re.findall(r"--[\w-]+", example))
        assert f"## sim {command}\n" in manual
        assert [flag for flag in re.findall(r"^  (--[\w-]+)", flags, re.MULTILINE) if flag not in manual] == []
    assert re.fullmatch(r"sim \d+\.\d+\.\d+\n", sim("--version").stdout)


@pytest.mark.parametrize(
    ("words", "meant"),
    [("serach", "search"), ("--verison", "--version"), ("init gpro", "grpo"), ("run --jsno", "--json")],
)
def test_a_slip_gets_a_suggestion(sim, words, meant):
    assert f"did you mean '{meant}'?" in sim(*words.split(), code=2).stderr


@pytest.mark.parametrize(
    ("name", "framework"),
    [
        ("verl-grpo.sh", "verl"),
        ("verl-grpo.log", "verl"),
        ("nemo-rl-grpo.yaml", "NeMo RL"),
        ("areal-grpo.yaml", "AReaL"),
        ("slime-grpo.sh", "slime"),
        ("skyrl-grpo.sh", "SkyRL"),
        ("openrlhf-ppo.sh", "OpenRLHF"),
        ("prime-rl.toml", "prime-rl"),
    ],
)
def test_a_launch_file_in_place_of_a_scenario_is_sent_to_import(sim, name, framework):
    error = sim("run", sim.root / "scenarios/examples/frameworks" / name, code=2).stderr
    assert f"of {framework}; make a scenario of it with `sim import" in error


def test_a_broken_scenario_that_quotes_a_launch_keeps_its_own_error(sim):
    launch = "python3 -m verl.trainer.main_ppo actor_rollout_ref.rollout.n=8"
    scenario = sim("init", "grpo").stdout + f"caveats: ['{launch}']\nclustre: 1\n"
    assert "clustre: unknown key" in sim("run", "-", scenario=scenario, code=2).stderr


def test_each_starter_fits_without_a_warning(sim):
    for algorithm in sim.json("list", "algorithms"):
        done = sim("run", "-", "--no-trace", scenario=sim("init", algorithm["name"]).stdout)
        assert (done.stdout[:4], done.stderr) == ("Fits", "")


def test_a_starter_replaces_no_file(sim):
    sim("init", "ppo", "--output", "job.yaml")
    assert "exists" in sim("init", "sft", "--output", "job.yaml", code=2).stderr


@pytest.fixture
def schema(sim):
    document = json.loads(sim("schema").stdout)
    jsonschema.Draft7Validator.check_schema(document)
    return jsonschema.Draft7Validator(document)


def test_the_schema_accepts_valid_scenarios(sim, schema):
    files = [path for path in (sim.root / "scenarios/examples").rglob("*.yaml") if path.parent.name != "frameworks"]
    for path in [*files, *(sim.root / "tests/fuzz/corpus/scenario").glob("[eg]*")]:
        schema.validate(yaml.safe_load(path.read_text()))
        schema.validate(yaml.safe_load(sim("check", path, "--resolved").stdout))
    for case in json.loads((sim.root / "scenarios/measured/rl.json").read_text()):
        schema.validate(case["scenario"])


def test_the_schema_describes_every_key(sim, schema):
    text = json.dumps(schema.schema, ensure_ascii=False)
    assert [key for key in sim.json("list", "keys") if json.dumps(key["meaning"])[:-1] not in text] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("nodes:", "node:"), ("nodes: 2", "nodes: 0"), ("fsdp", "fdsp"), ("mean:", "avg:"), ("offload", "ofload")],
)
def test_the_schema_refuses_a_slip(sim, schema, old, new):
    starter = sim("init", "grpo").stdout
    assert schema.is_valid(yaml.safe_load(starter))
    assert not schema.is_valid(yaml.safe_load(starter.replace(old, new)))
