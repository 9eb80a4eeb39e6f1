"""Three forked workers launch 50 kernels each. multiprocessing ends them with _exit.

usage: workers.py CODE_OBJECT wait|leave
"""

import ctypes
import multiprocessing
import sys


def work():
    hip = ctypes.CDLL("libamdhip64.so")
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    assert hip.hipModuleLoad(ctypes.byref(module), sys.argv[1].encode()) == 0
    assert hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"empty") == 0
    for _ in range(50):
        assert (
            hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, None, None, None)
            == 0
        )
    assert sys.argv[2] == "leave" or hip.hipDeviceSynchronize() == 0


workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
sys.exit(any(worker.exitcode for worker in workers))
