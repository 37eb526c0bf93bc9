"""What the tests of the commands and of the package share."""

import os
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["HEDDLE_TEST_BUILD"])
EMULATED = "emulator=1" in (BUILD / "lib/heddle/config.sh").read_text()
FULL = os.environ.get("HEDDLE_TEST_FULL") == "1"

Word = str | Path


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="heddle-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = dict(os.environ)

    def start(self, *command: Word, **settings: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def ends_with(self, status: int, *command: Word, **settings: str) -> tuple[str, str]:
        """Standard output and standard error."""
        with self.start(*command, **settings) as process:
            output, errors = process.communicate()
        self.assertEqual(process.returncode, status, f"{command}\n{output}{errors}")
        return output, errors

    def output_of(self, *command: Word, **settings: str) -> str:
        return self.ends_with(0, *command, **settings)[0]

    def refusal_of(self, *command: Word, status: int = 2, **settings: str) -> str:
        return self.ends_with(status, *command, **settings)[1]

    def write_script(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 40
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it did not happen")
            time.sleep(0.05)
