"""Marks regions in the workers of multiprocessing. The first argument is the library."""

import ctypes
import multiprocessing
import sys

library = ctypes.CDLL(sys.argv[1])
push, pop = library.omnitrace_user_push_region, library.omnitrace_user_pop_region


def task(count):
    for _ in range(count):
        push(b"task")
        pop(b"task")


if "parent-marks" in sys.argv:
    push(b"main")
context = multiprocessing.get_context("fork")
# These end by _exit, within a few milliseconds.
for count in (1, 2, 3):
    worker = context.Process(target=task, args=(count,))
    worker.start()
    worker.join()
# These are sent SIGTERM as the block ends.
with context.Pool(3) as pool:
    pool.map(task, [10] * 30)
if "parent-marks" in sys.argv:
    pop(b"main")
