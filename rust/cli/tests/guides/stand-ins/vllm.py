"""Stands in for `vllm serve` and `vllm bench serve`. A file takes the place of the network."""

import ctypes
import signal
import sys
import time
from pathlib import Path

request = Path("request")


def serve():
    app = ctypes.CDLL("./libapp.so")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    while True:
        if request.exists():
            for _ in range(20):
                app.work()
            request.unlink()
        time.sleep(0.01)


def bench():
    request.touch()
    deadline = time.monotonic() + 120
    while request.exists():
        if time.monotonic() > deadline:
            sys.exit("vllm: no server answers")
        time.sleep(0.01)


{"serve": serve, "bench": bench}[sys.argv[1]]()
