"""A file gives the same result however it was saved, or else a message that names the cause."""

import json
import re

import pytest
import yaml

FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "trailing spaces": lambda text: re.sub(r"(?<!\\)\n", "  \n", text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
FOLDER = "mes données 2"
JOB = f"""\
name: Modèle à 8 GPU
framework: verl
cluster: {{device: {{preset: h100-80gb, memory: 70GiB}}, nodes: 1}}
models:
  actor: {{config: {FOLDER}}}
algorithm: grpo
workload:
  prompts: 64
  prompt_length: 128
  response_length: {{file: {FOLDER}/lengths.csv}}
placement:
  generate: {{mesh: all, backend: vllm, memory_fraction: 0.5, offload: true}}
  train: {{mesh: all, backend: fsdp, recompute: full}}
  old_log_prob: {{like: train}}
"""
LOG = "".join(f"step:{step} - timing_s/gen:4 - timing_s/update_actor:{2 + step}\n" for step in (1, 2))
COMMANDS = {
    "job.yaml": ["run", "job.yaml", "--json", "--no-trace"],
    f"{FOLDER}/config.json": ["run", "job.yaml", "--json", "--no-trace"],
    f"{FOLDER}/lengths.csv": ["run", "job.yaml", "--json", "--no-trace"],
    "run.log": ["calibrate", "job.yaml", "--log", "run.log", "--json"],
    "run.sh": ["import", "verl", "run.sh"],
}


@pytest.fixture
def saved(sim):
    examples = sim.root / "scenarios/examples"
    (sim.folder / FOLDER).mkdir()
    texts = [JOB, (examples / "small-moe/config.json").read_text(), "100\n250\n900\n", LOG]
    for name, text in zip(COMMANDS, [*texts, (examples / "frameworks/verl-grpo.sh").read_text()], strict=True):
        (sim.folder / name).write_text(text)
    return sim


@pytest.mark.parametrize("name", COMMANDS)
def test_encodings_and_line_ends(saved, name):
    expected = saved(*COMMANDS[name]).stdout
    text = (saved.folder / name).read_text()
    for form, save in FORMS.items():
        (saved.folder / name).write_bytes(save(text))
        assert saved(*COMMANDS[name]).stdout == expected, form


def test_quoted_numbers_and_other_letter_cases(saved):
    expected = saved.result("job.yaml")
    text = re.sub(r": ([\d.]+)([,}\n])", r': "\1"\2', JOB)
    for word in ("verl", "h100-80gb", "70GiB", "grpo", "all", "vllm", "fsdp", "full", "true"):
        text = text.replace(word, word.upper())
    (saved.folder / "job.yaml").write_text(text)
    config = saved.folder / FOLDER / "config.json"
    config.write_text(json.dumps({key: str(value) for key, value in json.loads(config.read_text()).items()}))
    (saved.folder / FOLDER / "lengths.csv").write_text('Run of May\n\nid;Response Length\n1;"100"\n\n2;250\n3;900\n')
    assert saved.result("job.yaml") == expected


def test_a_table_of_kernels_from_a_spreadsheet(sim):
    def validated(text, **options):
        (sim.folder / "k.csv").write_text(text)
        return sim("validate", "k.csv", "--json", **options)

    header, row = "device,dtype,m,n,k,timed,load,time_us,source", "\nh200,bf16,16,1024,1024,kernel,burst,7.5,mine\n"
    expected = validated(header + row).stdout
    for text in (header.title() + row, (header + row).replace(",", ";"), (header + row).replace(",", "\t")):
        assert validated(text).stdout == expected
    assert "two columns are named 'm'" in validated("m," + header + row.replace("\n", "\n1,", 1), code=2).stderr


def test_json_escapes_of_rare_characters(saved):
    name = "Run \U0001f680 \\ud83d"
    assert saved.resolved(json.dumps(saved.resolved(JOB) | {"name": name}))["name"] == name


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.5", '"0,5"', "decimal point"),
        ("0.5", "0,5", "comma"),
        ("  prompts", "\tprompts", "tab"),
        ("name:", "```yaml\nname:", "Markdown"),
        ("framework: ", "framework:\u00a0", "no-break space"),
        ("70GiB", "70G", "ambiguous"),
        ("70GiB", "70Gb", "bit"),
        ("nodes: 1", "network: 400gb/s", "bit"),
    ],
)
def test_an_ambiguous_form_is_named(saved, old, new, cause):
    assert cause in saved("check", "-", scenario=JOB.replace(old, new), code=2).stderr


@pytest.mark.parametrize("name", [f"{FOLDER}/config.json", f"{FOLDER}/lengths.csv", "job.yaml"])
def test_no_output_overwrites_a_file_that_the_scenario_needs(saved, name):
    before = (saved.folder / name).read_bytes()
    for words in (["run", "--trace"], ["fit", "--output"], ["search", "--output"], ["export", "--to=verl", "--output"]):
        assert "overwrite" in saved(words[0], "job.yaml", *words[1:], name, code=2).stderr
    for output in (name, "run.log"):
        assert "overwrite" in saved("calibrate", "job.yaml", "--log", "run.log", "--output", output, code=2).stderr
    saved("sweep", "job.yaml", "--vary", "cluster.nodes=1,2", "--output", name, code=2)
    assert (saved.folder / name).read_bytes() == before


@pytest.mark.parametrize("odd", ["\r", "\t", "\x1b", "\x7f", "\x85", "\xa0", "\u2028", "\u2029", "\ufeff", " \n "])
def test_any_character_of_a_name_survives_the_files_that_are_written(sim, odd):
    name = f"a {odd} é"
    scenario = yaml.safe_load(sim.example("dpo-8b").read_text()) | {"name": name}
    resolved = sim("check", "-", "--resolved", scenario=yaml.safe_dump(scenario, sort_keys=False)).stdout
    assert yaml.safe_load(resolved)["name"] == name
    sim("run", "-", scenario=resolved)
    sim("analyze", "stdin.h5")


@pytest.mark.parametrize("line_end", ["\x85", "\u2028", "\u2029"])
def test_nothing_escapes_from_a_comment(saved, line_end):
    words = ["import", "verl", "run.sh", f"+actor_rollout_ref.rollout.odd=a{line_end}search: 1"]
    text = saved(*words).stdout
    assert "rollout.odd" in text
    assert "search" not in yaml.safe_load(text)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("{\n", "// mine\n{\n", 1),
        ("{\n", "{ /* mine */\n", 1),
        ('\n "cluster"', '\n // mine: 1\n "cluster"', 3),
        ('"x"', '"x" // mine', 2),
        ("1\n", "1 // mine\n", 4),
    ],
)
def test_a_comment_in_json_is_named(sim, old, new, line):
    text = json.dumps({"name": "x", "cluster": {"nodes": 1}}, indent=1).replace(old, new, 1)
    assert re.match(
        rf"<stdin>:{line}:\d+: JSON and YAML have no /[/*] comments", sim("check", "-", scenario=text, code=2).stderr
    )


def test_slashes_that_start_no_comment(saved):
    assert saved.resolved(json.dumps(saved.resolved(JOB) | {"name": 'a\\" // b'}))["name"] == 'a\\" // b'
    saved("check", "job.yaml", sets=[f"models.actor={{config: /{saved.folder}/{FOLDER}}}"])
    assert "comments" in saved("check", "-", scenario=JOB.replace("algorithm", "// mine\nalgorithm"), code=2).stderr


@pytest.mark.parametrize(
    ("written", "name"),
    [("|\n  a\n  \tb", "a\n\tb\n"), (">-\n  a\n  \tb", "a\n\tb"), ('"a\n  \tb"', "a b"), ("\ta", "a")],
)
def test_a_tab_in_a_text_is_legal(saved, written, name):
    assert saved.resolved(JOB.replace("Modèle à 8 GPU", written))["name"] == name


def test_a_tab_is_refused_only_where_it_indents(saved):
    expected = saved.resolved(JOB)
    assert saved.resolved(JOB.replace(", nodes", ",\n \tnodes")) == expected
    assert saved.resolved("# A note\n---\n" + json.dumps(expected, indent="\t")) == expected
    lines = yaml.safe_dump(yaml.safe_load(JOB) | {"search": {"candidates": {"train": [{"mesh": "all"}]}}}).splitlines()
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        text = "\n".join([*lines[:number], " " * (number % 2 * indent) + "\t" + line.lstrip(), *lines[number + 1 :]])
        assert re.match(
            rf"<stdin>:{number + 1}:\d+: .* tab as indentation", saved("check", "-", scenario=text, code=2).stderr
        )
