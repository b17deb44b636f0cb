"""The manual says what the program does."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


def test_the_commands_in_the_manual_work(sim):
    (sim.folder / "scenarios").symlink_to(ROOT / "scenarios")
    (sim.folder / "build/bin").mkdir(parents=True)
    (sim.folder / "build/bin/sim").symlink_to(sim.program)
    commands = [line for page in PAGES for line in re.findall(r"^build/bin/sim .*", page.read_text(), re.MULTILINE)]
    assert commands
    for command in commands:
        done = subprocess.run(command, shell=True, cwd=sim.folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"


def test_the_readme_shows_real_output_and_real_figures(sim):
    readme = (ROOT / "README.md").read_text()
    assert re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1] in sim("run", sim.example("grpo-7b")).stdout
    rows = re.findall(r"^\| ([\w ]+) \| ([\d.]+%) \| ([\d.]+%) \|$", readme, re.MULTILINE)
    assert rows
    for name, fitted, left_out in rows:
        row = rf"\| {name} \| \d+ \| \d+ \| {fitted} \| [\d.]+% \| {left_out} \|"
        assert re.search(row, (ROOT / "docs/accuracy.md").read_text()), name
