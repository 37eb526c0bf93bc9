"""The check that includes point one way, on small trees with one include each."""

import shutil
import sys
import unittest

from commands import SOURCE, CommandTest

CHECK = (sys.executable, SOURCE / "scripts/layers.py", "--root", "tree")

# The file, what it includes, and where that lies.
DOWNWARD = [
    ("bootstrap/control/a.cpp", '"base/b.hpp"', "base/b.hpp"),
    ("runtime/memory/a.cpp", '"runtime/job.hpp"', "runtime/job.hpp"),
    ("runtime/a.cpp", "<heddle/abi/b.hpp>", "device/heddle/abi/b.hpp"),
    ("host/kernels/a.cu", "<heddle/rma/b.cuh>", "device/heddle/rma/b.cuh"),
    ("device/heddle/fabric.cuh", "<heddle/nvshmem/b.h>", "device/heddle/nvshmem/b.h"),
    ("device/heddle/instructions/a.cuh", "<heddle_emulator/b.hpp>", "emulator/include/heddle_emulator/b.hpp"),
    ("tests/a.cpp", '"runtime/b.hpp"', "runtime/b.hpp"),
]
UPWARD = [
    ("base/a.cpp", '"bootstrap/options.hpp"', "bootstrap/options.hpp"),
    ("bootstrap/control/a.cpp", '"runtime/job.hpp"', "runtime/job.hpp"),
    ("runtime/memory/a.cpp", '"runtime/session.hpp"', "runtime/session.hpp"),
    ("runtime/cuda/a.cpp", '"../network/b.hpp"', "runtime/network/b.hpp"),
    ("runtime/a.cpp", "<nvshmem.h>", "host/include/nvshmem.h"),
    ("runtime/a.cpp", "<heddle/core/b.cuh>", "device/heddle/core/b.cuh"),
    ("emulator/a.cpp", '"runtime/cuda/b.hpp"', "runtime/cuda/b.hpp"),
    ("host/api/a.cpp", '"tests/b.hpp"', "tests/b.hpp"),
    ("device/heddle/fabric/a.cuh", "<heddle/nvshmem/b.h>", "device/heddle/nvshmem/b.h"),
    ("device/heddle/rma/a.cuh", "<heddle/fabric.cuh>", "device/heddle/fabric.cuh"),
    ("device/heddle/core/a.cuh", "<heddle_emulator/b.hpp>", "emulator/include/heddle_emulator/b.hpp"),
]


class LayersTest(CommandTest):
    def plant(self, files: dict[str, str]) -> None:
        shutil.rmtree(self.folder / "tree", ignore_errors=True)
        for name, text in files.items():
            path = self.folder / "tree" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def test_passes_downward_includes(self) -> None:
        for file, include, target in DOWNWARD:
            with self.subTest(file=file, include=include):
                self.plant({file: f"#include <vector>\n#include {include}\n", target: ""})
                self.output_of(*CHECK)

    def test_names_an_upward_include(self) -> None:
        for file, include, target in UPWARD:
            with self.subTest(file=file, include=include):
                self.plant({file: f"#include <vector>\n#include {include}\n", target: ""})
                for chosen in [], [file]:
                    refusal = self.refusal_of(*CHECK, *chosen, status=1)
                    self.assertIn(f"{file}:2: ", refusal)
                    self.assertIn(f"may not include {target}", refusal)

    def test_names_a_file_in_a_new_folder(self) -> None:
        for file in "host/new/a.cpp", "runtime/new/a.cpp", "device/heddle/new/a.cuh":
            with self.subTest(file=file):
                self.plant({file: ""})
                self.assertIn("no known part", self.refusal_of(*CHECK, status=1))


if __name__ == "__main__":
    unittest.main()
