"""From a launch script to the cheapest cluster that finishes the run within a day, and the settings for it.

python choose_a_cluster.py LAUNCH_FILE
"""

import sys

import sim

PRICES = {"a100-80gb": 1.3, "h100-80gb": 2.5, "h200": 3.2}
DAY = 24 * 3600

job = sim.import_job(sys.argv[1], {"workload.total_steps": 300})
grid = sim.sweep(job, {("cluster.device", "cluster.price"): PRICES.items(), "cluster.nodes": [1, 2, 4, 8]})
print(grid, end="\n\n")

in_time = [point for point in grid["points"] if point["fits"] and point["total_time_s"] < DAY]
cheapest = min(in_time, key=lambda point: float(point["total_cost"]))
best = sim.search(job, cheapest["values"], evaluations=2000)
print(cheapest["values"], best, sep="\n", end="\n\n")

if best.scenario is not None:
    print(sim.export(best.scenario, sim.check(job).resolved["framework"]))
