import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
MAY_INCLUDE = {
    "sim/base": ["sim/base"],
    "topology": ["topology", "sim/base"],
    "models": ["models", "topology", "sim/base"],
    "scenarios": ["scenarios", "models", "topology", "sim/base"],
    "analysis": ["analysis", "topology", "sim/base"],
    "sim/engine": ["sim/engine", "topology", "sim/base"],
    "sim/plan": ["sim/plan", "sim/engine", "analysis", "scenarios", "models", "topology", "sim/base"],
    "sim/search/strategies": ["sim/search/strategies", "sim/search/strategy.h"],
}


def sources(folder):
    paths = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert paths
    return [(path.relative_to(ROOT).as_posix(), path.read_text()) for path in paths]


def test_folders_include_only_what_lies_below_them():
    for folder, allowed in MAY_INCLUDE.items():
        for name, text in sources(folder):
            for included in re.findall(r'#include "(.*)"', text):
                is_allowed = included in allowed or included.startswith(tuple(f"{one}/" for one in allowed))
                assert is_allowed, f"{name} includes {included}"


def test_only_the_command_line_prints_or_exits():
    for folder in ("topology", "models", "scenarios", "analysis", "sim"):
        for name, text in sources(folder):
            if not name.startswith(("sim/cli/", "sim/examples/")):
                assert not re.search(r"std::(cout|cerr|exit)|fmt::print|\bf?printf\(|sim/cli/", text), name
