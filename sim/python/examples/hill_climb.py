"""A search strategy in Python.

python hill_climb.py SCENARIO
"""

import sys

import sim
from sim.strategy import NEVER, Pick, Search, Worker


def hill_climb(search: Search) -> None:
    """Each job starts from the best plan so far, redraws one RPC at a time, and keeps what helps."""
    count = len(search.rpcs())

    def climb(_job: int, worker: Worker) -> None:
        plan, score = search.best(), search.best_score()
        if not plan:
            plan = [Pick()] * count
            for rpc in range(count):
                plan = worker.redrawn(plan, rpc)
        while worker.keep_going():
            other = worker.redrawn(plan, worker.below(count))
            other_score = worker.evaluate(other)
            is_better = (other_score.overflow, other_score.cost) < (score.overflow, score.cost)
            if score.cost == NEVER or (other_score.cost < NEVER and is_better):
                plan, score = other, other_score

    while search.run_round(search.width(), 1000, climb):
        pass


if __name__ == "__main__":
    print(sim.search(sys.argv[1], strategy=hill_climb, evaluations=2000))
