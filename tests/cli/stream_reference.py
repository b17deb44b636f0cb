"""The rules of docs/streams.md, followed one token at a time. Every time is a whole number of ticks."""

import math
from dataclasses import dataclass, field

DROPPED, UNTRAINED = -1, -2


@dataclass
class Group:
    start: int
    version: int
    drawn: list
    tokens: list
    iteration: int = UNTRAINED

    def running(self):
        return sum(have < drawn for have, drawn in zip(self.tokens, self.drawn, strict=True))


@dataclass
class TokenByToken:
    """`lengths` has the response lengths of each group, in the order that groups start."""

    stream: dict
    batch: int
    steps: int
    train: int
    sync: int
    is_colocated: bool
    lengths: list
    now: int = 0
    groups: list = field(default_factory=list)
    sync_ends: list = field(default_factory=list)

    def run(self):
        drains = self.stream["at_sync"] == "drain"
        fetches = self.stream["fetches"]
        for step in range(self.steps):
            for _ in range(fetches):
                while not self.take(self.batch // fetches, step):
                    self.tick()
                if self.is_colocated:
                    self.stop(drains)
                    self.now += self.train
                else:
                    for _ in range(self.train // fetches):
                        self.tick()
            self.stop(drains)
            self.now += self.sync
            self.sync_ends.append(self.now)
            for group in self.untaken():
                if step + 1 - group.version > self.stream.get("max_age", math.inf):
                    group.iteration = DROPPED
        return self

    def untaken(self):
        return [group for group in self.groups if group.iteration == UNTRAINED]

    def in_flight(self):
        return sum(group.running() for group in self.untaken())

    def take(self, count, step):
        offered = self.untaken()[:count] if self.stream["take"] == "in_order" else self.untaken()
        finished = [group for group in offered if not group.running()][:count]
        for group in finished if len(finished) == count else []:
            group.iteration = step
        return len(finished) == count

    def stop(self, drains):
        while drains and self.in_flight():
            self.tick(starts_groups=False)
        for group in self.untaken():
            if self.stream["at_sync"] == "discard" and group.running():
                group.iteration = DROPPED

    def may_start(self):
        kept = sum(group.iteration != DROPPED for group in self.groups)
        has_room = self.in_flight() + len(self.lengths[0]) <= self.stream.get("concurrency", math.inf)
        return has_room and kept < (len(self.sync_ends) + 1 + self.stream["ahead"]) * self.batch

    def tick(self, starts_groups=True):
        while starts_groups and self.may_start():
            drawn = self.lengths[len(self.groups)]
            self.groups.append(Group(self.now, len(self.sync_ends), drawn, [0] * len(drawn)))
        self.now += 1
        for group in self.untaken():
            group.tokens = [min(have + 1, drawn) for have, drawn in zip(group.tokens, group.drawn, strict=True)]
