"""Only a file that lends shared memory gets the code for it, wherever in the file it lends."""

import tempfile

from toolchain import ROOT, CodegenTest, kernel, main, run_nvcc, translate

INCLUDE = f"-I{ROOT / 'host/include'}"
PUT = "nvshmemx_putmem_nbi_block(a, b, n, team); nvshmem_quiet();"
LEND = "extern __shared__ __align__(16) char lent[]; nvshmemx_give_smem(lent, n);"
PUTTING_FILE = ["#include <heddle/nvshmem.h>", kernel("sends", PUT)]
LATE_TEMPLATE = [
    f"template <int> __global__ void lends(size_t n) {{ {LEND} }}",
    "void launch() { lends<1><<<1, 1>>>(0); }",
]


def uses_the_engine(lines: list[str], *options: str, architecture: str = "sm_90") -> bool:
    opcodes = translate(lines, architecture, INCLUDE, *options).opcodes("sends")
    return any(opcode.startswith("cp.async.bulk") for opcode in opcodes)


class Lending(CodegenTest):
    def test_a_file_that_does_not_lend_has_neither_the_code_nor_its_shared_memory(self) -> None:
        ptx = translate(PUTTING_FILE, "sm_90", INCLUDE).ptx
        self.assertNotRegex(ptx, r"cp\.async\.bulk|mbarrier|\.shared \.align")

    def test_a_loan_counts_for_calls_before_it_in_the_file(self) -> None:
        self.assertTrue(uses_the_engine([*PUTTING_FILE, kernel("lends", LEND)], "-rdc=true"))

    def test_a_gpu_without_the_engine_ignores_a_loan(self) -> None:
        self.assertFalse(uses_the_engine([*PUTTING_FILE, kernel("lends", LEND)], architecture="sm_80"))

    def test_a_template_that_lends_too_late_is_warned_of_with_a_remedy_that_works(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            result = run_nvcc(folder, PUTTING_FILE + LATE_TEMPLATE, ["-arch=sm_90", "-ptx", INCLUDE])
        self.assertIn("-DHEDDLE_LENDS_SMEM", result.stderr)
        self.assertTrue(uses_the_engine(PUTTING_FILE + LATE_TEMPLATE, "-DHEDDLE_LENDS_SMEM"))


if __name__ == "__main__":
    main()
