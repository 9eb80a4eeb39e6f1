"""Stands in for a PyTorch program that marks its steps."""

import ctypes
import time

app = ctypes.CDLL("./libapp.so")
for _ in range(20):
    app.roctxRangePushA(b"train_step")
    time.sleep(0.01)
    app.work()
    app.roctxRangePop()
