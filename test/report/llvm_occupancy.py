#!/usr/bin/env python3
"""Prints LLVM's occupancy of many kernels, beside the properties that rocprof records for them.

usage: test/report/llvm_occupancy.py LLC > test/report/llvm-occupancy.csv

LLC must know gfx950 and gfx1201, as it does from LLVM 20.
"""

import re
import subprocess
import sys
from typing import NamedTuple

WITH_AGPRS = ("gfx908", "gfx90a", "gfx942", "gfx950")
TARGETS = ("gfx906", *WITH_AGPRS, "gfx1030", "gfx1100", "gfx1102", "gfx1151", "gfx1201")


class Kernel(NamedTuple):
    vgprs: int = 4
    agprs: int = 0
    sgprs: int = 8
    lds: int = 0
    workgroup: int = 256

    def source(self, name: str) -> str:
        """The kernel in LLVM's IR. Its assembly statement claims the highest of each register."""
        files = (("v", self.vgprs), ("a", self.agprs), ("s", self.sgprs))
        claims = ",".join(f"~{{{file}{count - 1}}}" for file, count in files if count)
        return f"""
@{name}.lds = internal addrspace(3) global [{self.lds} x i8] poison
define amdgpu_kernel void @{name}() "amdgpu-flat-work-group-size"="{self.workgroup},{self.workgroup}" {{
  call void asm sideeffect "", "v,{claims}"(ptr addrspace(3) @{name}.lds)
  ret void
}}"""


def kernels(target: str) -> list[Kernel]:
    found = [
        Kernel(vgprs=n) for n in (24, 25, 49, 64, 65, 85, 97, 121, 129, 169, 193, 256)
    ]
    found += [Kernel(sgprs=n) for n in (72, 90, 102)]
    found += [Kernel(lds=n) for n in (5120, 10240, 15360, 20480, 30720, 61440)]
    found += [Kernel(workgroup=n) for n in (64, 128, 192, 512, 768, 1024)]
    found += [Kernel(vgprs=100, lds=20480), Kernel(lds=10240, workgroup=128)]
    if target in WITH_AGPRS:
        found += [
            Kernel(vgprs=v, agprs=a) for v, a in ((32, 64), (70, 100), (256, 256))
        ]
    return found


def rows(llc: str, target: str, wave_size: int) -> list[str]:
    all_kernels = kernels(target)
    source = "".join(kernel.source(f"k{at}") for at, kernel in enumerate(all_kernels))
    options = [
        "-mtriple=amdgcn-amd-amdhsa",
        f"-mcpu={target}",
        f"-mattr=+wavefrontsize{wave_size}",
    ]
    done = subprocess.run(
        [llc, *options], input=source, text=True, capture_output=True, check=True
    )
    found = []
    for kernel, text in zip(
        all_kernels, done.stdout.split("; Kernel info:")[1:], strict=True
    ):
        said = {
            key: int(value)
            for key, value in re.findall(r"^; (\w+): (\d+)", text, re.MULTILINE)
        }
        if "AccumOffset" in said:
            vgprs = said["AccumOffset"]
            agprs = 8 * (said["VGPRBlocks"] + 1) - vgprs
        else:
            vgprs = (8 if wave_size == 32 else 4) * (said["VGPRBlocks"] + 1)
            agprs = vgprs if target == "gfx908" else 0
        sgprs = 16 * (said["SGPRBlocks"] // 2 + 1) if target.startswith("gfx9") else 128
        sizes = (kernel.workgroup, said["LDSByteSize"], vgprs, agprs, sgprs, wave_size)
        found.append(",".join(map(str, (target, said["Occupancy"], *sizes))))
    return found


def main(llc: str) -> None:
    print("target,occupancy,wgr,lds,arch_vgpr,accum_vgpr,sgpr,wave_size")
    for target in TARGETS:
        for wave_size in (64,) if target.startswith("gfx9") else (32, 64):
            print(*rows(llc, target, wave_size), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
