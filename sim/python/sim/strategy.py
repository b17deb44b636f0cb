"""The values of a search strategy. A strategy is a function of a `Search`; docs/search.md explains the terms."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from sim._core import Search, Worker

__all__ = ["NEVER", "OPEN", "Candidates", "Layout", "Pick", "Score", "Search", "Shape", "Strategy", "Variant", "Worker"]

Strategy: TypeAlias = Callable[[Search], object]

NEVER = math.inf
"""The cost of a plan that cannot run."""
OPEN = -1
"""A member of a pick that is not decided yet."""


class Variant(NamedTuple):
    """A layout's micro-batch size, recompute, chunking and memory fraction."""

    time_ns: float
    bytes: int


class Layout(NamedTuple):
    """A way to split a model over a mesh. Two RPCs share their weights if `copy` and their first device are equal."""

    copy: int
    offloads: int
    least_ns: float


class Shape(NamedTuple):
    """A mesh, wherever it starts."""

    devices: int
    first_devices: list[int]
    layouts: list[Layout]


class Candidates(NamedTuple):
    """What one RPC may choose from. A leader is an earlier RPC whose mesh or copy it must share, or -1."""

    name: str
    model: int
    depth: int
    listed: bool
    mesh_leader: int
    copy_leader: int
    shapes: list[Shape]


class Pick(NamedTuple):
    """One RPC's choice, as indices into its candidates. `first_device` is a value, and no index."""

    shape: int = OPEN
    first_device: int = OPEN
    layout: int = OPEN
    variant: int = OPEN
    offload: int = 0


class Score(NamedTuple):
    """`cost` is the objective, and `overflow` the worst excess of memory as a share of a device."""

    cost: float = NEVER
    overflow: float = 0

    @property
    def fits(self) -> bool:
        return self.cost < NEVER and self.overflow == 0
