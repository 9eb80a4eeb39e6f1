"""Runs overhead.cpp's measurement below Python frames. usage: overhead.py LIBRARY SECONDS DEPTH"""

import ctypes
import sys

library, seconds, depth = sys.argv[1:]
measure = ctypes.CDLL(library).lost_share
measure.restype = ctypes.c_double
# Each frame has a function of its own, as in a real program.
source = "def f0(): return measure(ctypes.c_double(float(seconds)), 0)\n" + "".join(
    f"def f{level}(): return f{level - 1}()\n" for level in range(1, int(depth))
)
exec(f"{source}print(f{int(depth) - 1}())")  # noqa: S102
