"""No output takes the place of something that the user still needs."""

import json
import os
import subprocess

import pytest

JOB = {
    "framework": "verl",
    "cluster": {"device": "h100-80gb"},
    "models": {"actor": "qwen2.5-1.5b"},
    "algorithm": "grpo",
    "workload": {"iterations": 2, "prompts": 8, "prompt_length": 16, "response_length": 64},
    "placement": {
        "generate": {"mesh": "all", "backend": "vllm", "memory_fraction": 0.5},
        "train": {"mesh": "all", "backend": "fsdp"},
        "old_log_prob": {"like": "train"},
    },
}
LOG = "".join(f"step:{step} - timing_s/gen:1 - timing_s/update_actor:1\n" for step in (1, 2))
ON_A_SCENARIO = {
    "run": ["run", "job.yaml", "--trace"],
    "fit": ["fit", "job.yaml", "--output"],
    "search": ["search", "job.yaml", "--evaluations=20", "--threads=1", "--output"],
    "sweep": ["sweep", "job.yaml", "--vary=workload.seed=1", "--output"],
    "export": ["export", "job.yaml", "--to=verl", "--output"],
    "calibrate": ["calibrate", "job.yaml", "--log=run.log", "--output"],
}
WRITERS = ON_A_SCENARIO | {
    "init": ["init", "sft", "--output"],
    "schema": ["schema", "--output"],
    "report": ["report", "saved.h5", "--output"],
    "perfetto": ["export", "saved.h5", "--to=perfetto", "--output"],
    "import": ["import", "verl", "run.sh", "--output"],
}


@pytest.fixture
def job(sim):
    examples = sim.root / "scenarios/examples"
    (sim.folder / "model").mkdir()
    files = {
        "job.yaml": json.dumps(JOB),
        "run.log": LOG,
        "lengths.csv": "40\n80\n",
        "run.sh": (examples / "frameworks/verl-grpo.sh").read_text(),
        "model/config.json": (examples / "small-moe/config.json").read_text(),
        "model/hf_quant_config.json": "{}",
        "saved.h5": (sim.root / "tests/compatibility/v1/trace.h5").read_bytes(),
    }
    for name, content in files.items():
        (sim.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return sim


@pytest.mark.parametrize("command", WRITERS)
def test_a_link_to_an_open_file_adds_to_it_and_a_dangling_one_is_followed(job, command):
    link, log = job.folder / "out.csv", job.folder / "log"
    link.symlink_to("target")
    job(*WRITERS[command], link)
    assert link.is_symlink()
    whole = (job.folder / "target").read_bytes()

    link.unlink()
    link.symlink_to("/dev/stdout")
    with log.open("ab", buffering=0) as file:
        file.write(b"before\n")
        subprocess.run([job.program, *WRITERS[command], link], cwd=job.folder, stdout=file, check=True)
        file.write(b"after\n")
    assert log.read_bytes().startswith(b"before\n" + whole)
    assert log.read_bytes().endswith(b"after\n")


@pytest.mark.parametrize("path", ["/dev/fd/{file}", "/proc/self/fd/{file}", "/proc/{parent}/fd/{file}"])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_every_name_of_an_open_file(sim, path, mode):
    with (sim.folder / "log").open(mode) as file:
        print("before", file=file, flush=True)
        sim("init", "sft", "--output", path.format(file=file.fileno(), parent=os.getpid()), pass_fds=[file.fileno()])
    assert (sim.folder / "log").read_text() == "before\n" + sim("init", "sft").stdout


def test_a_file_that_is_open_for_reading_is_not_written(sim):
    (sim.folder / "kept").write_text("kept")
    with (sim.folder / "kept").open() as file:
        assert "cannot write" in sim("schema", "--output", "/dev/stdin", stdin=file, code=1).stderr
    assert (sim.folder / "kept").read_text() == "kept"


def test_a_pipe_and_a_device_stay_what_they_are(sim):
    pipe = sim.folder / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen([sim.program, "init", "sft", "--output", pipe]):
        assert pipe.read_text() == sim("init", "sft").stdout
    assert pipe.is_fifo()
    assert "No space left" in sim("schema", "--output", "/dev/full", code=1).stderr


@pytest.mark.parametrize(
    ("assignment", "name"),
    [
        ("workload.response_length={file: lengths.csv}", "lengths.csv"),
        ("models.actor={config: model}", "model/hf_quant_config.json"),
        ("models.actor=./model", "model/config.json"),
        ("models.actor.preset=Owner/Model", "hub/models--Owner--Model/snapshots/0/config.json"),
    ],
)
def test_no_output_replaces_a_file_that_a_flag_names(job, assignment, name):
    needed = job.folder / name
    if not needed.exists():
        needed.parent.mkdir(parents=True)
        needed.write_bytes((job.folder / "model/config.json").read_bytes())
    before = needed.read_bytes()
    (job.folder / "link.csv").symlink_to(name)
    options = {"code": 2, "env": os.environ | {"HF_HUB_CACHE": str(job.folder / "hub")}}
    for words in [*ON_A_SCENARIO.values(), WRITERS["import"]]:
        assert "overwrite" in job(*words, "link.csv", sets=[assignment], **options).stderr, words
    path, value = assignment.split("=")
    assert "overwrite" in job("sweep", "job.yaml", f"--vary={path}=1,{value}", "--output=link.csv", **options).stderr
    assert needed.read_bytes() == before


@pytest.mark.parametrize("command", ON_A_SCENARIO)
def test_the_scenario_keeps_a_file_that_a_flag_sets_aside(job, command):
    scenario = JOB | {"workload": JOB["workload"] | {"response_length": {"file": "lengths.csv"}}}
    (job.folder / "job.yaml").write_text(json.dumps(scenario))
    refused = job(*ON_A_SCENARIO[command], "lengths.csv", sets=["workload.response_length=64"], code=2)
    assert "overwrite" in refused.stderr


@pytest.mark.parametrize("name", ["sizes.sh", "model/config.json"])
def test_no_output_replaces_a_file_that_a_launch_needs(job, name):
    launch = (job.folder / "run.sh").read_text().replace("set -euo pipefail", "source sizes.sh")
    (job.folder / "run.sh").write_text(launch)
    (job.folder / "pasted.log").write_text(launch + LOG)
    (job.folder / "sizes.sh").write_text("MODEL=model\n")
    before = (job.folder / name).read_bytes()
    for words in (
        ["import", "run.sh", "--set=models.actor=qwen3-4b"],
        ["export", "job.yaml", "--to=verl", "--against=run.sh"],
        ["calibrate", "--log=pasted.log", "--set=models.actor=qwen3-4b"],
    ):
        assert "overwrite" in job(*words, "--output", name, code=2).stderr, words
    assert (job.folder / name).read_bytes() == before


def test_a_calibration_keeps_the_files_of_its_cases(job):
    scenario = JOB | {"workload": JOB["workload"] | {"response_length": {"file": "lengths.csv"}}}
    (job.folder / "cases.json").write_text(json.dumps([{"id": "a", "measured": {"step_s": 2}, "scenario": scenario}]))
    assert "overwrite" in job("calibrate", "job.yaml", "--cases=cases.json", "--output=lengths.csv", code=2).stderr


def test_a_sweep_does_not_take_another_file_for_its_journal(job):
    other = job.folder / "rows.csv.resume"
    other.write_text("My notes\n")
    assert "in the way" in job(*WRITERS["sweep"], "rows.csv", code=2).stderr
    other.write_text("40\n")
    sets = [f"workload.response_length={{file: {other.name}}}"]
    assert "overwrite" in job(*WRITERS["sweep"], "rows.csv", sets=sets, code=2).stderr
    assert other.read_text() == "40\n"


def test_a_trace_replaces_a_sweep_only_by_name(job):
    job("run", "job.yaml")
    job("run", "job.yaml")
    job(*WRITERS["sweep"], "job.h5")
    rows = (job.folder / "job.h5").read_bytes()
    assert "overwrite" in job("run", "job.yaml", code=2).stderr
    assert (job.folder / "job.h5").read_bytes() == rows
    job("run", "job.yaml", "--trace", "job.h5")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/a.csv", "No such file"),
        ("folder.csv", "Is a directory"),
        ("run.log/a.csv", "Not a directory"),
        ("loop.csv", "Too many levels"),
    ],
)
def test_a_path_that_cannot_be_written_is_refused_before_the_work(job, name, cause):
    (job.folder / "folder.csv").mkdir()
    (job.folder / "loop.csv").symlink_to("loop.csv")
    before = sorted(job.folder.iterdir())
    for words in (["search", "job.yaml"], ["sweep", "job.yaml", "--vary=workload.seed=1..100000", "--search"]):
        refused = job(*words, "--budget=1h", "--output", name, code=1, timeout=60)
        assert f"cannot write {name}: {cause}" in refused.stderr
    assert "Fitting" not in job(*WRITERS["calibrate"], name, code=1).stderr
    assert sorted(job.folder.iterdir()) == before


def test_a_folder_of_tables_is_replaced_whole_or_not_at_all(job):
    (job.folder / "tables/memory.csv").mkdir(parents=True)
    (job.folder / "tables/instances.csv").write_text("earlier")
    job("export", "saved.h5", "--to=csv", "--output=tables", code=1)
    assert (job.folder / "tables/instances.csv").read_text() == "earlier"
