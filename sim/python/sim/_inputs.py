"""Python's values as the program's inputs."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sim import _core

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Path | Mapping[str, Any]
"""A path, a file's text, or a mapping. A string is text if it has several lines or begins with a brace."""
Overrides: TypeAlias = Mapping[str, Any] | Iterable[str]
"""`{"cluster.nodes": 4}`, where None removes a key, or `["cluster.nodes=4"]`."""
Grid: TypeAlias = Mapping[Any, Any]
"""For each path its values, or a range such as "2..16:x2". A tuple of paths moves together, over tuples of values."""


def _plain(value: Any) -> Any:
    """Gives what JSON can write for a path, a value of NumPy's, or any other collection."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)


def _yaml(value: Any) -> str:
    # A sweep's table shows values as they are spelt, so a simple name goes without quotes.
    if isinstance(value, str) and re.fullmatch(r"\w[\w/+-]*(\.[\w/+-]+)*", value):
        return value
    return json.dumps(value, ensure_ascii=False, default=_plain)


def source_of(source: Source) -> _core.Input:
    if isinstance(source, Mapping):
        return _core.Input.text(json.dumps(source, ensure_ascii=False, indent=1, default=_plain))
    if isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{")):
        return _core.Input.text(source)
    return _core.Input.file(source)


def texts_of(texts: Iterable[str]) -> list[str]:
    """One string stands for a list of it, and not for its characters."""
    return [texts] if isinstance(texts, str) else list(texts)


def paths_of(paths: Path | Iterable[Path]) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def assignments_of(overrides: Overrides) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{path}={_yaml(value)}" for path, value in overrides.items()]
    return texts_of(overrides)


def scenario_of(source: Source, overrides: Overrides) -> _core.Scenario:
    return _core.Scenario(source_of(source), assignments_of(overrides))


def variables_of(env: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (env or {}).items()}


def _varied(path: str, values: Any) -> str:
    return f"{path}={values if isinstance(values, str) else ','.join(map(_yaml, values))}"


def _together(paths: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return ";".join(_varied(path, column) for path, *column in zip(paths, *rows, strict=True))


def flags_of(grid: Grid) -> list[str]:
    """Gives the text of each --vary."""
    return [_varied(key, values) if isinstance(key, str) else _together(key, values) for key, values in grid.items()]
