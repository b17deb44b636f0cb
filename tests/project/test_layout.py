import re
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIBRARIES = ("topology", "models", "scenarios", "analysis", "sim")
# What the files of each folder may include besides their neighbours and sim/base: folders, files or patterns.
MAY_INCLUDE = {
    "sim/base": "",
    "sim/base/document": "",
    "topology": "topology/data",
    "models": "models/* topology",
    "models/workload": "models",
    "models/architecture": "models models/data models/workload models/architecture/layers models/memory/dataflow.h",
    "models/architecture/modules": "models models/architecture",
    "models/architecture/layers": "models/architecture/modules",
    "models/memory": "models models/workload models/architecture*",
    "models/kernels": "models models/data models/architecture* models/memory/model_state.h topology",
    "models/time": "models models/workload models/architecture* models/memory models/kernels",
    "models/serving": "models models/workload models/architecture* models/memory models/kernels",
    "models/rollout": "models models/workload models/serving",
    "scenarios": "models* topology sim/base/document scenarios/format scenarios/frameworks scenarios/frameworks/common "
    "scenarios/software",
    "scenarios/hugging_face": "models/architecture scenarios sim/base/document",
    "scenarios/software": "models scenarios scenarios/frameworks",
    "scenarios/format": "models* topology sim/base/document scenarios scenarios/software",
    "scenarios/frameworks": "models scenarios/software scenarios/stream.h",
    "scenarios/frameworks/common": "models* sim/base/document scenarios scenarios/format scenarios/frameworks "
    "scenarios/frameworks/common/shell scenarios/software topology",
    "scenarios/frameworks/common/shell": "sim/base/document scenarios/frameworks/common/named_files.h",
    # This row is for each framework, so that none can reach into another.
    "scenarios/frameworks/*": "models topology sim/base/document scenarios/frameworks scenarios/frameworks/common*",
    "analysis/hdf5": "",
    "analysis/trace": "analysis/hdf5 topology",
    "analysis": "analysis/hdf5 analysis/trace",
    "analysis/report": "analysis analysis/trace",
    "sim/engine": "topology",
    "sim/plan": "models* scenarios scenarios/format scenarios/software analysis/trace sim/base/document sim/engine",
    "sim/stream": "models* scenarios sim/plan",
    "sim/search/strategies": "sim/search/strategy.h",
    "sim/search/space": "models* topology scenarios scenarios/format sim/plan sim/search/strategy.h",
    "sim/search/finish": "scenarios scenarios/format sim/plan sim/search sim/search/space",
    "sim/search/episodes": "sim/search sim/search/strategies",
    "sim/search": "topology scenarios scenarios/format sim/base/document sim/plan sim/stream sim/search/*",
    "sim/fit": "models* scenarios sim/plan sim/simulate.h",
    "sim/calibrate": "models/workload scenarios scenarios/format scenarios/frameworks/common scenarios/software "
    "sim/plan sim/simulate.h",
    "sim/validate": "models models/architecture models/kernels topology scenarios sim/simulate.h",
    "sim/study": "scenarios analysis sim/base/document sim/plan/money.h sim/search sim/simulate.h",
    "sim/api": "models* scenarios scenarios/format scenarios/frameworks scenarios/frameworks/common analysis* "
    "scenarios/software sim/base/document sim/plan sim/search sim/fit sim/calibrate sim/validate sim/study "
    "sim/simulate.h",
    "sim": "analysis/trace sim/plan sim/stream sim/api",
    "sim/examples": "sim/sim.h sim/search/strategy.h",
    "sim/python": "sim/api sim/search",
    "sim/cli": "scenarios/caveats.h scenarios/software scenarios/format scenarios/frameworks "
    "sim/api sim/plan sim/search sim/study",
    "sim/cli/launchers": "sim/cli",
}


def sources(folder):
    paths = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp")]
    assert paths
    return [(path.relative_to(ROOT).as_posix(), path.read_text()) for path in paths]


def folder_of(name):
    return name.rpartition("/")[0]


def row_of(folder):
    return folder if folder in MAY_INCLUDE else f"{folder_of(folder)}/*"


def test_every_folder_has_a_row_and_every_row_a_folder():
    assert {row_of(folder_of(name)) for library in LIBRARIES for name, _ in sources(library)} == set(MAY_INCLUDE)


def test_folders_include_only_what_their_rows_name():
    for library in LIBRARIES:
        for name, text in sources(library):
            allowed = [folder_of(name), "sim/base", *MAY_INCLUDE[row_of(folder_of(name))].split()]
            for included in re.findall(r'#include "(.*)"', text):
                is_allowed = included in allowed or any(fnmatch(folder_of(included), one) for one in allowed)
                assert is_allowed, f"{name} includes {included}"


def test_only_the_command_line_prints_or_exits():
    for folder in LIBRARIES:
        for name, text in sources(folder):
            if not name.startswith(("sim/cli/", "sim/examples/")):
                assert not re.search(r"std::(cout|cerr|exit)|fmt::print|\bf?printf\(|sim/cli/", text), name
