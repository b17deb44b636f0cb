"""All that is particular to a framework stands in its folder."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HOME = ROOT / "scenarios/frameworks"
FOLDERS = sorted(path.name for path in HOME.iterdir() if path.is_dir() and path.name != "common")
STRING_OR_COMMENT = re.compile(r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|//[^\n]*|/\*.*?\*/""", re.S)


def code_of(text):
    """The text without its comments, and without the example command lines of the help."""
    return STRING_OR_COMMENT.sub(lambda found: "" if found[0].startswith(("/", '"sim ')) else found[0], text)


def named_in(text):
    """The folders of the frameworks that the code names. `none` is a common word, so only its description counts."""
    code = code_of(text)
    words = code + " " + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", code)
    patterns = {folder: folder.replace("_", "[-_ ]?") for folder in FOLDERS} | {"none": "none::kDescription"}
    return [folder for folder, name in patterns.items() if re.search(rf"(?<![a-z]){name}(?![a-z])", words, re.I)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('if (name == "nemo-rl") {}', ["nemo_rl"]),
        ("auto x = kNewestVerl;", ["verl"]),
        ('auto help = R"(see http://x\nas in ReaLHF)";', ["realhf"]),
        ('bool overlap;  // As in AReaL.\nauto example = "sim import verl run.sh";', []),
    ],
)
def test_a_name_is_found_in_code_and_not_in_a_comment(text, named):
    assert named_in(text) == named


def test_no_source_names_a_framework_outside_its_folder():
    tops = ("topology", "models", "scenarios", "analysis", "sim")
    paths = [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".cpp", ".js")]
    assert paths
    for path in paths:
        if path != HOME / "framework.h":
            strangers = [folder for folder in named_in(path.read_text()) if HOME / folder not in path.parents]
            assert not strangers, f"{path.relative_to(ROOT)} names {strangers}"


def test_every_folder_is_in_the_list():
    assert sorted(re.findall(r"ENTRY\((\w+)\)", (HOME / "framework.h").read_text())) == FOLDERS
