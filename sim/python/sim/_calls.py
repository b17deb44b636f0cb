"""One call into the simulator, which Ctrl-C can stop."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from sim import _core
from sim.errors import SimWarning

Answer = TypeVar("Answer")

# A search or a sweep stops well within this. Other work ends with its present stage, and then writes nothing.
_SECONDS_TO_STOP = 1.0


def call(work: Callable[[_core.Call], Answer]) -> tuple[Answer, list[str]]:
    """Gives what `work` returns, and its notes. It runs on another thread, since only this one gets signals."""
    monitor = _core.Call()
    pool = ThreadPoolExecutor(1, thread_name_prefix="sim")
    future = pool.submit(work, monitor)
    pool.shutdown(wait=False)
    try:
        wait([future])
    except BaseException:
        monitor.interrupt()
        wait([future], _SECONDS_TO_STOP)
        raise
    for text in monitor.warnings:
        warnings.warn(text.removeprefix("warning: "), SimWarning, stacklevel=3)
    return future.result(), monitor.notes
