#!/usr/bin/env python3
"""Checks that includes point one way, from a part of Heddle to the parts below it."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A part is a folder, or one of SINGLE_FILES without its suffix. A file belongs to the innermost.
# Each stack lists its parts from the bottom up, and a part may include itself and those before it.
DEVICE = [
    "device/heddle/abi",
    "device/heddle/instructions",
    "device/heddle/core",
    "device/heddle/primitives",
    "device/heddle/fabric",
    "device/heddle/routes",
    "device/heddle/channel",
    "device/heddle/algorithms",
    "device/heddle/rma",
    "device/heddle/collectives",
    "device/heddle/fused",
    "device/heddle/nvshmem",
    "device/heddle",  # umbrella and forwarding headers
]
BASE = ["base"]
BOOTSTRAP = ["bootstrap/options", "bootstrap/transport", "bootstrap/launchers", "bootstrap/control"]
RUNTIME = [
    "runtime/settings",
    "runtime/cuda",
    "runtime/diagnosis",
    "runtime/trace",
    "runtime/network",
    "runtime/teams/member_finder",  # the job owns it, since it must answer before there are any teams
    "runtime/job",
    "runtime/memory",
    "runtime/teams",
    "runtime",
]
HOST = [
    "host/include",
    "host/kernels",
    "host/streams/plan",
    "host/streams/order",  # the trace asks it whether a stream captures
    "host/trace",
    "host/streams",
    "host/fused",
    "host/api",
    "host/nvshmem",
    "host/commands",
]
PYTHON = ["python/device", "python/native"]
EMULATOR = ["emulator/include", "emulator"]

# Each stack, and the parts of other stacks that all of it may include.
STACKS = [
    (BASE, []),
    (BOOTSTRAP, BASE),
    (RUNTIME, [*BASE, *BOOTSTRAP, "device/heddle/abi"]),
    (HOST, [*BASE, *BOOTSTRAP, *RUNTIME, *DEVICE]),
    (PYTHON, ["host/include", *DEVICE]),
    (DEVICE, []),
    (EMULATOR, BASE),
]
ALLOWED = {part: {*stack[: i + 1], *others} for stack, others in STACKS for i, part in enumerate(stack)}
ALLOWED["device/heddle/instructions"].add("emulator/include")  # the emulator's seam

SINGLE_FILES = {
    "bootstrap/options",
    "host/streams/order",
    "host/streams/plan",
    "runtime/job",
    "runtime/teams/member_finder",
}
# These hold only the files directly in them, so that a new folder must be given its place.
TOP_FOLDERS = {"device/heddle", "runtime"}

CHECKED_FOLDERS = sorted({part.split("/")[0] for part in ALLOWED})
SEARCH_PATH = [".", "device", "host/include", "emulator/include"]
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def part_of(file: Path) -> str | None:
    if (stem := file.with_suffix("").as_posix()) in SINGLE_FILES:
        return stem
    for folder in (parent.as_posix() for parent in file.parents):
        if folder in ALLOWED:
            return None if folder in TOP_FOLDERS and folder != file.parent.as_posix() else folder
    return None


def included_files(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """The line and the path from `root` of each include that names a file of the project."""
    for number, line in enumerate((root / file).read_text().splitlines(), start=1):
        if not (include := INCLUDE.match(line)):
            continue
        folders = [file.parent.as_posix(), *SEARCH_PATH] if include[1] == '"' else SEARCH_PATH
        candidates = ((root / folder / include[2]).resolve() for folder in folders)
        found = next((path for path in candidates if path.is_file()), None)
        if found is not None and found.is_relative_to(root):
            yield number, found.relative_to(root)


def findings(root: Path, file: Path) -> Iterator[str]:
    part = part_of(file)
    if part is None:
        yield f"{file}: it lies in no known part. Move it, or add its folder to scripts/layers.py."
        return
    for number, target in included_files(root, file):
        other = part_of(target) or target.parent.as_posix()
        if other not in ALLOWED[part]:
            yield f"{file}:{number}: {part} may not include {target}, since {other} is not below it."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1], help="the repository")
    parser.add_argument("files", nargs="*", type=Path, help="from the root; by default, all")
    arguments = parser.parse_args()
    root: Path = arguments.root.resolve()
    files: list[Path] = arguments.files or sorted(
        path.relative_to(root) for folder in CHECKED_FOLDERS for path in (root / folder).rglob("*")
    )
    checked = [file for file in files if file.parts[0] in CHECKED_FOLDERS and file.suffix in SUFFIXES]
    found = [finding for file in checked for finding in findings(root, file)]
    for finding in found:
        print(finding, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
