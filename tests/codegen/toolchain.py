"""Compiles CUDA text against Heddle's device headers, and reads the PTX and ptxas's report."""

import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from bounds import Bound

ROOT = Path(__file__).resolve().parents[2]
NVCC = Path(os.environ.get("HEDDLE_TEST_NVCC", "nvcc"))
HEADERS = Path(os.environ.get("HEDDLE_TEST_HEADERS", ROOT / "device"))  # scripts/mutate has its own
FULL = os.environ.get("HEDDLE_TEST_FULL") == "1"
SKIPPED = 77


@dataclass(frozen=True)
class Usage:
    """What ptxas reports of one kernel and the functions that it calls."""

    registers: int
    spilled_bytes: int
    shared_bytes: int


@dataclass(frozen=True)
class Module:
    ptx: str
    report: str
    cubin: bytes = b""

    @cached_property
    def bodies(self) -> dict[str, str]:
        """By name. A definition comes after its declaration, and so replaces it."""
        header = r"^(?:\.\w+ +)*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?(\w+)"
        pieces = re.split(header, re.sub(r"//.*", "", self.ptx), flags=re.MULTILINE)
        return {
            name: text if "{" in text else "" for name, text in zip(pieces[1::2], pieces[2::2], strict=True)
        }

    def opcodes(self, kernel: str) -> set[str]:
        """Of `kernel` and all that it calls, with their qualifiers."""
        bodies = self.bodies
        reached, waiting = set(), [kernel]
        while waiting:
            name = waiting.pop()
            reached.add(name)
            waiting += (set(re.findall(r"\w+", bodies[name])) & bodies.keys()) - reached
        text = "\n".join(bodies[name] for name in reached)
        return set(re.findall(r"(?<![\w.%$])[a-z]+(?:\.[\w:]+)+", text))

    def usage(self, kernel: str) -> Usage:
        section = self.report.split(f"Compiling entry function '{kernel}'")[1].split("Compiling entry")[0]
        shared = re.findall(r"(\d+) bytes smem", section)
        return Usage(
            registers=int(re.findall(r"Used (\d+) registers", section)[0]),
            spilled_bytes=sum(map(int, re.findall(r"(\d+) bytes spill", section))),
            shared_bytes=int(shared[0]) if shared else 0,
        )

    def instructions(self, kernel: str) -> int:
        """Machine instructions, of 16 bytes each, in the kernel's section of the cubin."""
        table, entry_bytes, entries, names_entry = struct.unpack_from("<Q10xHHH", self.cubin, 0x28)
        sections = [
            struct.unpack_from("<I20xQQ", self.cubin, table + i * entry_bytes) for i in range(entries)
        ]
        names, wanted = sections[names_entry][1], f".text.{kernel}\0".encode()
        return next(
            int(size) // 16 for name, _, size in sections if self.cubin.startswith(wanted, names + name)
        )


@cache
def nvcc_version() -> tuple[int, int]:
    banner = subprocess.run([NVCC, "--version"], capture_output=True, text=True, check=True).stdout
    major, minor = re.findall(r"release (\d+)\.(\d+)", banner)[0]
    return int(major), int(minor)


def kernel(name: str, body: str) -> str:
    """One line. Its arguments are opaque to the compiler, and it has no launch bounds."""
    return f'extern "C" __global__ void {name}(void* a, void* b, size_t n, int team) {{ {body} }}'


def run_nvcc(
    folder: str, lines: list[str], options: list[str], standard: int = 17
) -> subprocess.CompletedProcess[str]:
    Path(folder, "test.cu").write_text("\n".join(lines) + "\n")
    command = [str(NVCC), f"-std=c++{standard}", "-Werror=all-warnings", f"-I{HEADERS}", *options, "test.cu"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def assemble(lines: list[str], architecture: str, *options: str, standard: int = 17) -> Module:
    with tempfile.TemporaryDirectory() as folder:
        result = run_nvcc(
            folder, lines, [f"-arch={architecture}", "-cubin", "--keep", "-Xptxas=-v", *options], standard
        )
        if result.returncode != 0:
            raise AssertionError(f"nvcc failed for {architecture}:\n{result.stderr}")
        ptx, cubin = Path(folder, "test.ptx").read_text(), Path(folder, "test.cubin").read_bytes()
        return Module(ptx, result.stderr, cubin)


def translate(lines: list[str], architecture: str, *options: str, standard: int = 17) -> Module:
    """To PTX alone."""
    with tempfile.TemporaryDirectory() as folder:
        result = run_nvcc(folder, lines, [f"-arch={architecture}", "-ptx", *options], standard)
        if result.returncode != 0:
            raise AssertionError(f"nvcc failed for {architecture}:\n{result.stderr}")
        return Module(Path(folder, "test.ptx").read_text(), result.stderr)


def linked_registers(lines: list[str], architecture: str) -> dict[str, int]:
    """Of each kernel under -rdc=true. Only the linker knows them, since they include those of its callees."""
    module = assemble(lines, architecture, "-rdc=true")
    command = [str(NVCC), f"-arch={architecture}", "-dlink", "-cubin", "-Xnvlink=-v", "test.cubin"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.cubin").write_bytes(module.cubin)
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise AssertionError(f"nvlink failed:\n{result.stderr}")
    found = re.findall(r"properties for '(\w+)'.*\n.*used (\d+) registers", result.stderr)
    return {name: int(registers) for name, registers in found}


def errors_by_line(lines: list[str], architecture: str) -> dict[int, list[str]]:
    """The first line of each error, under the index in `lines` that led to it."""
    with tempfile.TemporaryDirectory() as folder:
        output = run_nvcc(folder, lines, [f"-arch={architecture}", "-ptx"]).stderr
    errors: dict[int, list[str]] = {}
    for error in re.split(r"^(?=\S+\(\d+\): error)", output, flags=re.MULTILINE)[1:]:
        for direct, through in re.findall(
            r"^test\.cu\((\d+)\)|at line (\d+) of test\.cu", error, re.MULTILINE
        ):
            errors.setdefault(int(direct or through) - 1, []).append(error.splitlines()[0])
    return errors


class CodegenTest(unittest.TestCase):
    def assert_within(self, measured: int, bound: Bound) -> None:
        self.assertLessEqual(measured, bound.for_now or bound.goal, f"the goal is {bound.goal}")

    def assert_refused(self, preamble: list[str], architecture: str, cases: dict[str, str]) -> None:
        """Each statement must give exactly one error, which holds its words."""
        lines = preamble + [kernel(f"k{i}", statement) for i, statement in enumerate(cases)]
        errors = errors_by_line(lines, architecture)
        for index, (statement, words) in enumerate(cases.items(), len(preamble)):
            with self.subTest(statement):
                self.assertEqual(len(errors.get(index, [])), 1, errors.get(index))
                self.assertIn(words, errors[index][0])


def main() -> None:
    if NVCC.is_absolute() and not NVCC.exists():
        print(f"Skipped: there is no {NVCC}. scripts/test installs it.")
        sys.exit(SKIPPED)
    unittest.main()
