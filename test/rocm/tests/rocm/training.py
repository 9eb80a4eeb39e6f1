"""A training loop whose GPU waits for its input. usage: training.py CODE_OBJECT mpi|ENDING"""

import ctypes
import importlib
import multiprocessing
import os
import signal
import sys
import time

STEPS = 20
hip = ctypes.CDLL("libamdhip64.so")
roctx = ctypes.CDLL("libroctx64.so")
regions = ctypes.CDLL(None)


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"HIP's status is {status}")


def load_batch() -> None:
    regions.omnitrace_user_push_region(b"load")
    time.sleep(0.03)
    regions.omnitrace_user_pop_region(b"load")


def train(path: str, mode: str) -> None:
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD if mode == "mpi" else None
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    check(hip.hipSetDevice(0 if world is None else world.rank))
    check(hip.hipModuleLoad(ctypes.byref(module), path.encode()))
    check(hip.hipModuleGetFunction(ctypes.byref(kernel), module, b"empty"))
    for _ in range(STEPS):
        roctx.roctxRangePushA(b"step")
        if world is None or world.rank == 1:
            load_batch()
        regions.omnitrace_user_push_region(b"launch")
        check(hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, None, None, None))
        regions.omnitrace_user_pop_region(b"launch")
        check(hip.hipDeviceSynchronize())
        if world is not None:
            world.Barrier()
        roctx.roctxRangePop()


def main() -> None:
    path, mode = sys.argv[1:]
    if mode == "worker":
        worker = multiprocessing.get_context("fork").Process(
            target=train, args=(path, mode)
        )
        worker.start()
        return worker.join()
    train(path, mode)
    if mode == "_exit":
        os._exit(0)
    if mode == "exec":
        os.execv("/bin/sleep", ["sleep", "0.2"])
    if mode.startswith("SIG"):
        time.sleep(0.5)
        os.kill(os.getpid(), signal.Signals[mode])


main()
