"""The manual says what the program does."""

import csv
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_has_every_key_and_no_other(sim):
    documented = []
    section = None
    for line in (ROOT / "docs/scenario.md").read_text().splitlines():
        if heading := re.match(r"\| key (?:of|at the) (.*?) \|", line):
            section = heading[1]
        elif not line:
            section = None
        elif section and (row := re.fullmatch(r"\| `(.*?)` \| (.*?) \| (.*) \|", line)):
            documented.append((section, *row.groups()))
    assert sorted(documented) == sorted(tuple(key.values()) for key in sim.json("list", "keys"))


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [text.lower().replace(" ", "-") for text in headings], f"{page.name}: {anchor}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\nbuild/bin/sim " in page.read_text()], ids=lambda page: page.name
)
def test_the_commands_of_a_page_work_and_print_what_it_shows(sim, page):
    (sim.folder / "scenarios").symlink_to(ROOT / "scenarios")
    (sim.folder / "build/bin").mkdir(parents=True)
    (sim.folder / "build/bin/sim").symlink_to(sim.program)
    text = page.read_text().replace("\\\n", "").replace("./dev run", "build/bin/sim run")
    printed = ""
    for command in re.findall(r"^build/bin/sim .*", text, re.MULTILINE):
        done = subprocess.run(command, shell=True, cwd=sim.folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        printed += done.stdout
    for shown in re.findall(r"```text\n(.*?)```", text, re.DOTALL):
        assert shown in printed


def test_the_walkthrough_shows_its_file_and_the_times_of_its_instances(sim):
    page = (ROOT / "docs/walkthrough.md").read_text()
    assert re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1] in sim.example("walkthrough").read_text()
    for staleness in (0, 1):
        sim("run", sim.example("walkthrough"), sets=[f"rpcs.generate.staleness={staleness}"])
        sim("export", "walkthrough.h5", "--to", "csv", "--output", f"tables{staleness}")
        rows = csv.DictReader((sim.folder / f"tables{staleness}/instances.csv").read_text().splitlines())
        spans = sorted((int(row["iteration"]), int(row["start_ns"]) / 1e9, int(row["end_ns"]) / 1e9) for row in rows)
        table = ""
        for iteration in range(4):
            cells = [f"{start:g}-{end:g}" for number, start, end in spans if number == iteration]
            table += f"| {iteration} | {' | '.join(cells)} |\n"
        assert table in page


def test_the_readme_repeats_the_accuracy_page():
    readme = (ROOT / "README.md").read_text()
    rows = re.findall(r"^\| ([\w ]+) \| ([\d.]+%) \| ([\d.]+%) \|$", readme, re.MULTILINE)
    assert rows
    for name, left_out, fitted in rows:
        row = rf"\| {name} \| {left_out} \| [\d.]+% \| {fitted} \|"
        assert re.search(row, (ROOT / "docs/accuracy.md").read_text()), name
