# Takes the place of ROCm's tblextr.py, which lets processes overwrite each other's dispatches.
# The rocprof script runs this with Python, and rocprof-rs does the work.

import os
import sys

here = os.path.dirname(os.path.realpath(__file__))
command = os.path.normpath(os.path.join(here, "..", "..", "bin", "rocprof-rs"))
try:
    os.execv(command, [command, "tblextr", "--"] + sys.argv)
except OSError as error:
    sys.exit(f"tblextr.py: cannot run {command}: {error.strerror}")
