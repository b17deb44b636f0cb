"""Plots a trace's first iterations, and the memory of its fullest devices: plot_trace.py TRACE PICTURE"""

import sys

import h5py
import pandas as pd
from matplotlib.figure import Figure

ITERATIONS = 3


def plot(trace: str, picture: str) -> None:
    with h5py.File(trace, "r") as file:
        rpcs, kinds = (file[f"names/{name}"].asstr()[:] for name in ("rpcs", "kinds"))
        instances, devices, memory = (pd.DataFrame(file[name][:]) for name in ("instances", "devices", "memory"))
    instances = instances[instances.iteration < ITERATIONS]
    fullest = devices.loc[devices.peak_bytes.idxmax()]
    memory = memory[(memory.group == fullest.group) & (memory.time_ns <= instances.end_ns.max())]

    figure = Figure(figsize=(10, 5), layout="constrained")
    timeline, ledger = figure.subplots(2, sharex=True)
    tasks = [f"{rpcs[row.rpc]} ({kinds[row.kind]})".replace("$", r"\$") for row in instances.itertuples()]
    timeline.barh(tasks, (instances.end_ns - instances.start_ns) / 1e9, left=instances.start_ns / 1e9)
    timeline.invert_yaxis()
    ledger.step(memory.time_ns / 1e9, memory.total_bytes / 2**30, where="post")
    ledger.axhline(fullest.capacity_bytes / 2**30, color="red", label="capacity")
    ledger.set(xlabel="time, s", ylabel=f"GiB on device {fullest.device}")
    ledger.legend()
    figure.savefig(picture)


if __name__ == "__main__":
    plot(*sys.argv[1:])
