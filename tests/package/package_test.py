"""Programs built outside the checkout: from the package, and through FetchContent."""

import re
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from commands import BUILD, EMULATED, SOURCE, CommandTest, Word

CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M))
CMAKE = CACHE["CMAKE_COMMAND"]
(NVCC,) = re.findall(r"built_with_nvcc='(.*)'", (BUILD / "lib/heddle/config.sh").read_text())


def succeeds(*command: Word) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def cache_options(*names: str) -> list[str]:
    return [f"-D{name}={CACHE[name]}" for name in names if name in CACHE]


CAN_RUN = EMULATED or succeeds("nvidia-smi", "-L")
TOOLS = ["-GNinja", f"-DCUDAToolkit_ROOT={Path(NVCC).parents[1]}"]
TOOLS += cache_options("CMAKE_CXX_COMPILER", "CMAKE_CUDA_COMPILER", "CMAKE_CUDA_ARCHITECTURES")


class OutsideTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(SOURCE / "tests/package", self.folder, dirs_exist_ok=True)

    def check_program(self, program: str, *launcher: Word) -> None:
        """Without a GPU, that it loads; else that it computes."""
        if CAN_RUN:
            self.assertEqual(self.output_of(*launcher, "-n", "3", self.folder / program), "total 6\n" * 3)
        else:
            self.assertIn("Heddle", self.output_of(*launcher, "-n", "1", self.folder / program, "name"))


class PackageTest(OutsideTest):
    # An empty file system over the checkout, for these commands only. It may hold the CUDA toolkit.
    HIDE = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', SOURCE)
    CAN_HIDE = not Path(NVCC).is_relative_to(SOURCE) and succeeds(*HIDE, "true")

    def start(self, *command: Word, **settings: str) -> "subprocess.Popen[str]":
        hidden = self.CAN_HIDE and command[0] != CACHE["CMAKE_CPACK_COMMAND"]
        return super().start(*(self.HIDE if hidden else ()), *command, **settings)

    def setUp(self) -> None:
        super().setUp()
        self.output_of(
            CACHE["CMAKE_CPACK_COMMAND"], "--config", BUILD / "CPackConfig.cmake", "-B", self.folder
        )
        (archive,) = self.folder.glob("heddle-*.tar.gz")
        self.output_of("tar", "xf", archive)
        self.prefix = Path(str(archive).removesuffix(".tar.gz")).rename(self.folder / "a prefix")
        self.launcher = self.prefix / "bin/nvshmrun"

    def test_package(self) -> None:
        if not self.CAN_HIDE:
            print(
                "The checkout cannot be hidden here; only the search for its path stands in.", file=sys.stderr
            )
        steps = [
            self.nothing_points_into_the_checkout,
            self.commands,
            self.cmake_packages,
            self.archive_by_path,
        ]
        for step in [*steps, self.versions, self.pkg_config if EMULATED else self.link_lines]:
            with self.subTest(step.__name__):
                step()

    def nothing_points_into_the_checkout(self) -> None:
        for file in filter(Path.is_file, self.prefix.rglob("*")):
            content = file.read_bytes()
            if content.startswith(b"\x7fELF"):
                content = self.output_of("readelf", "-d", file).encode()
            elif content.startswith(b"!<arch>"):
                continue
            content = content.replace(bytes(Path(NVCC).parents[1]), b"")
            self.assertNotIn(bytes(SOURCE) + b"/", content, file)
        self.assertEqual(list(self.prefix.glob("lib/libnvshmem_host.so.*")), [])

    def commands(self) -> None:
        self.assertRegex(self.output_of(self.prefix / "bin/nvshmem-info"), r"^Heddle (.|\n)*(GPU 0|No GPU): ")
        self.output_of(self.prefix / "bin/heddle-cc", "program.cu", "-o", "with_cc")
        self.assertIn("Heddle", self.output_of("./with_cc", "name"))
        self.check_program("with_cc", self.launcher)
        if CAN_RUN:
            table = self.output_of(self.launcher, "-n", "2", "heddle-perftest", "-c", "reduce", "-e", "8")
            self.assertIn("All 1 rows", table)

    def cmake_packages(self) -> None:
        roots = [f"-D{name}_ROOT={self.prefix}" for name in ("NVSHMEM", "heddle")]
        self.output_of(CMAKE, "-S", "consumer", "-B", "consumer/build", *TOOLS, *roots)
        self.output_of(CMAKE, "--build", "consumer/build")
        for name in ("with_heddle", "with_nvshmem", "with_nvshmem_parts"):
            self.check_program(f"consumer/build/{name}", self.launcher)

    def versions(self) -> None:
        oldest = "found=3.4.5 macros=HEDDLE_NVSHMEM_3_4_5."
        answers = {"3.4.5": "found=3.9.1 macros=.", "3.4.5;EXACT": oldest, "3.4...<3.5": oldest}
        for request, answer in {**answers, "4": "found= macros=."}.items():
            options = [*TOOLS, f"-DNVSHMEM_ROOT={self.prefix}", f"-DREQUEST={request}"]
            self.assertIn(answer, self.output_of(CMAKE, "-S", "versions", "-B", "versions/build", *options))

    def archive_by_path(self) -> None:
        """Nothing tells this program where the library is: no run path, no variable and no launcher."""
        (program,) = self.folder.glob("consumer/build/**/program.cu.o")
        archive = self.prefix / "lib/libnvshmem.a"
        if EMULATED:
            emulator = shutil.copy(self.prefix / "lib/libheddle_emulator.so", self.folder)
            self.output_of(CACHE["CMAKE_CXX_COMPILER"], program, archive, emulator, "-o", "by_path")
        else:
            self.output_of(NVCC, program, archive, "-o", "by_path")
        self.assertIn("Heddle", self.output_of("./by_path", "name", LD_LIBRARY_PATH=str(self.folder)))

    def flags(self, kind: str) -> list[str]:
        path = str(self.prefix / "lib/pkgconfig")
        return shlex.split(self.output_of("pkg-config", kind, "heddle", PKG_CONFIG_PATH=path))

    def pkg_config(self) -> None:
        self.assertTrue(Path(self.flags("--cflags")[0].removeprefix("-I"), "nvshmem.h").exists())
        (program,) = self.folder.glob("consumer/build/**/program.cu.o")
        self.output_of(CACHE["CMAKE_CXX_COMPILER"], program, *self.flags("--libs"), "-o", "with_pkg_config")
        self.check_program("with_pkg_config", self.launcher)

    def link_lines(self) -> None:
        architecture = CACHE["CMAKE_CUDA_ARCHITECTURES"].split(";")[0].partition("-")[0]
        folder = f"-L{self.prefix}/lib"
        lines: list[list[Word]] = [
            [*self.flags("--libs")],
            [folder, "-lnvshmem_host", "-lnvshmem_device"],
            [folder, "-lnvshmem"],
        ]
        for rdc in ("-rdc=false", "-rdc=true"):
            nvcc = [NVCC, rdc, f"-arch={'sm_' if architecture[0].isdigit() else ''}{architecture}"]
            self.output_of(*nvcc, *self.flags("--cflags"), "-c", "program.cu")
            for line in lines:
                self.output_of(*nvcc, "program.o", *line, "-o", "linked")
                self.check_program("linked", self.launcher)


class FetchContentTest(OutsideTest):
    def test_fetch_content(self) -> None:
        origin = self.folder / "origin"
        shutil.copytree(SOURCE, origin, symlinks=True, ignore=shutil.ignore_patterns("build", ".*"))
        git: list[Word] = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in ("init --initial-branch=main", "add .", "commit --no-gpg-sign --no-verify -m Heddle"):
            self.output_of(*git, *step.split())

        options = [*TOOLS, f"-DURL=file://{origin}", f"-DFETCHCONTENT_BASE_DIR={self.folder}/fetched"]
        options += cache_options("HEDDLE_EMULATOR")
        self.output_of(CMAKE, "-S", "embedder", "-B", "plain", *options)
        shutil.rmtree(origin)
        self.assertNotIn("Werror", (self.folder / "plain/build.ninja").read_text())

        # With the flags of our own build, from the same place in the tree, ccache has most objects already.
        clone = self.folder / "fetched/heddle-src"
        build = clone / "build/embedded"
        options += cache_options("CMAKE_BUILD_TYPE", "HEDDLE_WERROR")
        options += cache_options("CMAKE_CXX_FLAGS_RELWITHDEBINFO", "CMAKE_CUDA_FLAGS_RELWITHDEBINFO")
        if shutil.which("ccache"):
            options += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("CXX", "CUDA")]
        options += [f"-DFETCHCONTENT_SOURCE_DIR_HEDDLE={clone}", f"-DFETCHCONTENT_BASE_DIR={build}/_deps"]
        self.output_of(CMAKE, "-S", "embedder", "-B", build, *options)
        self.output_of(
            CMAKE, "--build", build, "-t", "embedded", CCACHE_BASEDIR=str(clone), CCACHE_NOHASHDIR="1"
        )
        self.check_program(str(build / "embedded"), build / "_deps/heddle-build/bin/heddle-run")


if __name__ == "__main__":
    unittest.main()
