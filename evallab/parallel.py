"""Run jobs on threads that Ctrl-C stops."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context

lazy import numpy as np
lazy from threadpoolctl import threadpool_limits

from evallab.progress import track_progress

MAX_THREAD_COUNT = 6
MIN_PARALLEL_ROW_COUNT = 50_000  # on shorter arrays, NumPy holds the GIL for most of the time
MAX_HEAP_ALLOCATION_BYTES = 30_000_000  # glibc's limit is 32 MiB
POLL_INTERVAL_SECONDS = 0.2  # on Windows, Ctrl-C does not interrupt a wait without a timeout


def get_thread_count() -> int:
    return min(os.process_cpu_count() or 1, MAX_THREAD_COUNT)


def map_array_jobs[T, R](
    function: Callable[[T], R], jobs: Sequence[T], row_count: int, label: str
) -> list[R]:
    """Return the results of NumPy jobs on `row_count` rows each, in parallel if that is faster."""
    if row_count < MIN_PARALLEL_ROW_COUNT:
        return [function(job) for job in track_progress(jobs, label)]
    with (
        threadpool_limits(limits=1, user_api="blas"),
        map_in_threads(function, jobs, get_thread_count()) as results,
    ):
        return list(track_progress(results, label, len(jobs)))


@contextmanager
def map_in_threads[T, R](
    function: Callable[[T], R], jobs: Sequence[T], thread_count: int
) -> Iterator[Iterator[R]]:
    """Yield an iterator of the results, in order. Leaving the block cancels unfinished jobs.

    ThreadPoolExecutor cannot cancel a running job, and the interpreter waits for it at exit.
    """
    # Freeing a large block raises glibc's thresholds for returning memory to the kernel (see
    # mallopt(3)). Otherwise page faults on temporary arrays take a third of a job's time.
    np.empty(MAX_HEAP_ALLOCATION_BYTES, np.uint8)
    futures: list[Future[R]] = [Future() for _ in jobs]
    pending = list(zip(jobs, futures, strict=True))[::-1]

    def run_jobs() -> None:
        with suppress(IndexError, SystemExit):  # no job is left, or the thread was cancelled
            while True:
                job, future = pending.pop()
                try:
                    future.set_result(function(job))
                except BaseException as error:  # raised again in the caller's thread
                    future.set_exception(error)

    threads = [
        threading.Thread(target=run_jobs, daemon=True, context=copy_context())
        for _ in range(thread_count)
    ]
    try:
        for thread in threads:
            thread.start()
        yield map(_wait_for_result, futures)
    finally:
        pending.clear()
        is_complete = all(future.done() for future in futures)
        for thread in filter(threading.Thread.is_alive, threads):
            if not is_complete:  # raises SystemExit in the thread, at its next Python instruction
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
                )
            thread.join(POLL_INTERVAL_SECONDS)


def _wait_for_result[R](future: Future[R]) -> R:
    while not future.done():
        wait([future], POLL_INTERVAL_SECONDS)
    return future.result()
