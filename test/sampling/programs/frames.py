"""Works in known places, and prints the frame that each place must have in the samples."""
# Code that is compiled at run time is a part of the test.
# ruff: noqa: S102

import ctypes
import os
import signal
import sys
import threading
import time

SECONDS = 0.2


def announce_next_line() -> None:
    caller = sys._getframe(1)
    name = getattr(caller.f_code, "co_qualname", caller.f_code.co_name)
    print(f"{name} (frames.py:{caller.f_lineno + 1})", flush=True)


def compute() -> None:
    """Reads the clock only a few times, because a busy kernel may switch threads at each
    reading. A thread that seldom runs at a tick gets few samples."""
    start, steps, done = time.thread_time(), 50_000, 0
    while True:
        sum(range(steps))
        done += steps
        used = time.thread_time() - start
        if used >= SECONDS:
            return
        half_of_the_rest = done * (SECONDS - used) / (used + 1e-6) / 2
        steps = 50_000 + int(min(half_of_the_rest, 10 * done))


def await_saved() -> None:
    """Sleeps until the sampler has made a whole round, however late it is, as in saved.h."""
    journal, sizes = f"out/unfinished-{os.getpid()}.samples", set()
    signal.alarm(60)  # Ends the program if the journal never grows.
    while len(sizes) < 4:
        if os.path.exists(journal):
            sizes.add(os.path.getsize(journal))
        time.sleep(SECONDS / 4)
    signal.alarm(0)


class Loader:
    def läd_数据(self) -> None:
        announce_next_line()
        await_saved()


def compare(_one: int, _other: int) -> int:
    announce_next_line()
    compute()
    return 0


def sort_in_c() -> None:
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    announce_next_line()
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def in_thread() -> None:
    await_saved()  # The sampler must find this thread first.
    announce_next_line()
    compute()


def far_line() -> None:
    """The table of lines needs its long forms here."""
    source = "def far():\n    x = 1\n" + "\n" * 999 + "    compute()\nfar()"
    print("far (generated:1002)", flush=True)
    exec(compile(source, "generated", "exec"), {"compute": compute})


def churn() -> None:
    """Frees code objects, frames and thread states all the time."""
    source = (
        "def f(n): return sum(f(n - 1) for _ in [0]) if n else sum(range(999))\nf(150)"
    )
    end = time.monotonic() + 5 * SECONDS
    while time.monotonic() < end:
        thread = threading.Thread(target=lambda: [exec(source, {}) for _ in range(50)])
        thread.start()
        thread.join()
    print("done")


def main() -> None:
    await_saved()  # The sampler must find the interpreter first.
    if sys.argv[1] == "churn":
        return churn()
    Loader().läd_数据()
    sort_in_c()
    far_line()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    await_saved()
    if sys.argv[1] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)


main()
