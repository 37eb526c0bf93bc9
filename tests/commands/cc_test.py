"""heddle-cc. tests/package builds and runs whole programs with it."""

import shlex
import unittest

from commands import BUILD, EMULATED, CommandTest

CC = BUILD / "bin/heddle-cc"


class CompilerTest(CommandTest):
    def shown(self, *arguments: str) -> list[str]:
        return shlex.split(self.output_of(CC, "--show", *arguments))

    def test_libraries_follow_the_files_and_only_when_linking(self) -> None:
        words = self.shown("a.cu", "b.o")
        self.assertLess(words.index("b.o"), words.index("-lheddle_device"))
        self.assertIn("-lmpi", words)
        self.assertNotIn("-lmpi", self.shown("--no-mpi", "a.cu"))
        for option in ("-c", "-dc", "-E"):
            self.assertNotIn("-lheddle", self.shown(option, "a.cu"))

    def test_arguments_stay_text(self) -> None:
        text = "two words; $(touch x) `touch x` $HOME *"
        (self.folder / "a file.cu").write_text(
            "#include <mpi.h>\n#include <cstdio>\n"
            "int main() { std::fputs(TEXT, stdout); return !MPI_VERSION; }\n"
        )
        self.output_of(CC, "-Wall", f'-DTEXT="{text}"', "a file.cu", "-o", "a program")
        self.assertEqual(self.output_of(self.folder / "a program"), text)
        self.assertFalse((self.folder / "x").exists())

    def test_bad_command_lines_are_named(self) -> None:
        self.assertIn("name a file", self.refusal_of(CC))
        self.assertIn("-o needs a value", self.refusal_of(CC, "a.cu", "-o"))
        self.assertIn("cannot find no-such", self.refusal_of(CC, "a.cu", CUDACXX="no-such"))
        if EMULATED:
            self.assertIn("asks for GPU code", self.refusal_of(CC, "-cubin", "a.cu"))
            self.assertIn("lacks its value", self.refusal_of(CC, "a.cu", "-arch"))
        else:
            self.assertIn("would let a shell expand", self.refusal_of(CC, "$(touch x).cu"))

    def test_only_a_standard_before_cxx17_is_raised(self) -> None:
        for given, used in [("11", "17"), ("14", "17"), ("20", "20")]:
            words = self.shown(f"-std=c++{given}", "a.cu")
            self.assertEqual([word for word in words if "-std" in word], [f"-std=c++{used}"])

    def test_options_of_nvcc(self) -> None:
        given = ["-arch=sm_80", "-gencode", "arch=compute_90,code=sm_90", "-rdc=true", "--use_fast_math"]
        given += ["-Xcompiler", "-fPIC,-g", "-Xlinker=-z,now", "-O3", "-lcudart", "a.cu"]
        words = self.shown(*given)
        expected = ["-fPIC", "-g", "-Wl,-z,now", "-O3", "a.cu"] if EMULATED else given
        first = words.index(expected[0])
        self.assertEqual(words[first : first + len(expected)], expected)
        self.assertEqual([word for word in words[:first] if "arch=" in word or word.startswith("-O")], [])


if __name__ == "__main__":
    unittest.main()
