#!/usr/bin/env python3
"""Runs clang-tidy over a build's sources, many files to a run.

Nearly all of clang-tidy's time goes into system headers, so files are included into one translation unit
wherever their names do not clash.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LARGEST_GROUP = 24
CUDA_FLAGS = ["-include", str(ROOT / "emulator/include/heddle_emulator/prelude.hpp")]


class Source(NamedTuple):
    path: Path
    include_flags: tuple[str, ...]
    definitions: tuple[str, ...]


def read_sources(build: Path) -> list[Source]:
    sources: dict[Path, Source] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        paths = [Path(entry["file"])]
        if paths[0].parent.name == "Unity":
            paths = [Path(name) for name in re.findall(r'^#include "(.*)"', paths[0].read_text(), re.M)]
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        includes = tuple(word for word in words if word.startswith(("-I", "-isystem")))
        definitions = tuple(word[2:] for word in words if word.startswith("-D"))
        for path in paths:
            is_ours = path.is_relative_to(ROOT) and not any(map(path.is_relative_to, (build, ROOT / "build")))
            if path.suffix in (".cpp", ".cu") and is_ours:
                sources.setdefault(path, Source(path, includes, definitions))
    return sorted(sources.values())


def group_alike(sources: list[Source]) -> list[list[Source]]:
    alike: dict[tuple[str, str], list[Source]] = {}
    for source in sources:
        # Each suite is a program of its own, and their names would clash.
        names = source.path.relative_to(ROOT).parts
        folder = "/".join(names[: 2 if names[0] == "tests" else 1])
        alike.setdefault((folder, source.path.suffix), []).append(source)
    groups = []
    for members in alike.values():
        parts = -(-len(members) // LARGEST_GROUP)
        groups += [members[len(members) * i // parts : len(members) * (i + 1) // parts] for i in range(parts)]
    return sorted(groups, key=len, reverse=True)


def run_on_unit(
    group: list[Source], before: list[str], after: list[str]
) -> tuple[int, str, dict[int, Source]]:
    """Runs a tool on a file that includes the group. Also returns the source at each of that file's lines."""
    lines: list[str] = []
    source_at: dict[int, Source] = {}
    for index, source in enumerate(group):
        macros = [definition.partition("=") for definition in (*source.definitions, f"main=main_{index}")]
        lines += [f"#define {name} {value if equals else 1}" for name, equals, value in macros]
        lines.append(f'#include "{source.path}"')
        source_at[len(lines)] = source
        lines += [f"#undef {name}" for name, _, _ in macros]
    flags = [
        "-std=c++20",
        "-w",
        "-ferror-limit=0",
        *dict.fromkeys(f for one in group for f in one.include_flags),
    ]
    if group[0].path.suffix == ".cu":
        flags += CUDA_FLAGS
    with tempfile.NamedTemporaryFile("w", suffix=".unit.cpp") as unit:
        unit.write("\n".join(lines) + "\n")
        unit.flush()
        command = [*before, unit.name, *after, *flags]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
    return done.returncode, done.stdout, source_at


def clashing(group: list[Source]) -> list[Source]:
    """The files that do not compile after those before them. Parsing is far cheaper than linting."""
    _, output, source_at = run_on_unit(group, ["clang++-19", "-fsyntax-only"], [])
    lines = {int(line) for line in re.findall(r"^In file included from .*\.unit\.cpp:(\d+):", output, re.M)}
    return [source for line, source in source_at.items() if line in lines]


def lint(group: list[Source], sift: bool = True) -> str:
    """clang-tidy's findings, or nothing."""
    if sift and len(group) > 1 and 0 < len(apart := clashing(group)) < len(group):
        return lint([source for source in group if source not in apart], sift=False) + lint(apart)
    tidy = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
    status, output, _ = run_on_unit(group, tidy, ["--"])
    if "[clang-diagnostic-error]" in output and len(group) > 1:
        return lint(group[::2]) + lint(group[1::2])
    return "" if status == 0 else output or f"clang-tidy ended with status {status} on {group[0].path}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder in which the emulator preset is configured")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="files or folders (default: all)")
    arguments = parser.parse_args()
    wanted = [path.resolve() for path in arguments.paths]
    sources = [s for s in read_sources(arguments.build.resolve()) if any(map(s.path.is_relative_to, wanted))]
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    findings = False
    with ThreadPoolExecutor(jobs) as pool:
        for run in as_completed([pool.submit(lint, group) for group in group_alike(sources)]):
            print(run.result(), end="", flush=True)
            findings |= bool(run.result())
    print(f"clang-tidy: {len(sources)} files, {'with findings' if findings else 'clean'}")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
