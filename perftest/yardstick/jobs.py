"""Starts the programs of the race and of the yardstick."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def command_of(name: str) -> str:
    """One of Heddle's commands: from PATH, or else from this tree's `cuda` build."""
    return shutil.which(name) or str(Path(__file__).resolve().parents[2] / "build/cuda/bin" / name)


def output_of(program: Path, pes: int, settings: dict[str, str], *arguments: str) -> str:
    """Runs a job, under MPS if its PEs share a GPU. A failure or a wrong result ends this script."""
    job = [command_of("heddle-run"), "-n", str(pes), str(program.resolve()), *arguments]
    command = ["timeout", "-k", "30", "120", *job]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        wrong = "".join(line for line in done.stdout.splitlines(keepends=True) if "WRONG" in line)
        sys.exit(f"{program} on {pes} PEs: exit {done.returncode}\n{wrong}{done.stderr[-2000:]}")
    return done.stdout
