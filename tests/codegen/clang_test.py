"""clang's CUDA mode compiles the device headers without warnings, and ptxas assembles what it emits."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from multimem_test import cases, source
from toolchain import NVCC, ROOT, SKIPPED, CodegenTest, Module, kernel, main

# clang 19 emits a PTX version that lacks the bulk load, and cannot drive CUDA 13's fatbinary.
CLANG = "clang++-22"
HEADERS = ("nvshmem.h", "heddle/device.cuh", "heddle/fabric.cuh")
SESSION = "__shared__ fabric::Workspace space; fabric::Session s(Block{}, space);"

# Each kernel's body, and an instruction that it must hold.
KERNELS = {
    "reduce(Block{}, team, (float*)a, (const float*)b, n, Sum{});": (
        "multimem.ld_reduce.weak.global.add.v4.f32"
    ),
    "nvshmemx_barrier_block(team);": "multimem.red.relaxed.sys.global.add.u64",
    "nvshmem_putmem_signal(a, b, n, (uint64_t*)b, 1, NVSHMEM_SIGNAL_SET, team);": "fence.release.sys",
    "nvshmemx_give_smem(b, n); nvshmem_putmem_nbi(a, b, n, team);": (
        "cp.async.bulk.global.shared::cta.bulk_group"
    ),
    "nvshmem_uint64_wait_until((uint64_t*)a, NVSHMEM_CMP_GE, n);": "fence.acquire.sys",
    f"{SESSION} s.get(Block{{}}, (int*)b, fabric::on(team, (int*)a), n);": (
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
    ),
    f"{SESSION} s.reduce(Block{{}}, fabric::on(team, (__half*)a), (__half*)b, n, Sum{{}});": (
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16"
    ),
}


def toolkit() -> str:
    """Asks nvcc for its folder, since NVCC may be a script that lies elsewhere."""
    steps = subprocess.run([NVCC, "--dryrun", "-E", "test.cu"], capture_output=True, text=True, check=True)
    return steps.stderr.split("#$ TOP=")[1].splitlines()[0]


def compile_object(lines: list[str]) -> Module:
    """Both the host and the device side, for sm_90."""
    command = [CLANG, "-x", "cuda", "-std=c++17", "-O2", "--cuda-gpu-arch=sm_90", f"--cuda-path={toolkit()}"]
    command += ["-Wall", "-Wextra", "-Werror", "-Wno-unknown-cuda-version", "-Wno-unused-parameter"]
    command += [f"-I{ROOT / 'device'}", f"-I{ROOT / 'host/include'}", "-idirafter", "."]
    with tempfile.TemporaryDirectory() as folder:
        # clang includes this header of cuRAND in every file, and a toolkit from PyPI lacks it.
        Path(folder, "curand_mtgp32_kernel.h").touch()
        Path(folder, "test.cu").write_text("\n".join(lines) + "\n")
        result = subprocess.run(
            [*command, "--save-temps", "-c", "test.cu"],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise AssertionError(f"{CLANG} failed:\n{result.stderr}")
        return Module(next(Path(folder).glob("*sm_90.s")).read_text(), result.stderr)


class Clang(CodegenTest):
    def test_kernels_of_each_header_compile(self) -> None:
        lines = [f"#include <{header}>" for header in HEADERS] + ["using namespace heddle;"]
        module = compile_object(lines + [kernel(f"k{i}", body) for i, body in enumerate(KERNELS)])
        for index, (body, instruction) in enumerate(KERNELS.items()):
            with self.subTest(body):
                self.assertIn(instruction, module.opcodes(f"k{index}"))

    def test_each_multimem_form_is_its_own_instruction(self) -> None:
        wanted = cases(fp8=False)
        module = compile_object(source(wanted))
        for index, (statement, instruction) in enumerate(wanted.items()):
            with self.subTest(statement):
                found = {opcode for opcode in module.opcodes(f"k{index}") if opcode.startswith("multimem")}
                self.assertEqual(found, {f"multimem.{instruction}"})


if __name__ == "__main__":
    if shutil.which(CLANG) is None:
        print(f"Skipped: there is no {CLANG}. Install the package clang-22.")
        sys.exit(SKIPPED)
    main()
