"""The library's own kernels assemble for sm_100, with stacks that a launch need not make room for."""

import re

from bounds import STREAM_KERNEL_STACK_BYTES
from toolchain import ROOT, CodegenTest, assemble, main


class StreamStacks(CodegenTest):
    def test_every_kernel_fits_the_stack_that_a_context_starts_with(self) -> None:
        sources = sorted((ROOT / "host/kernels").rglob("*.cu"))
        self.assertTrue(sources)
        folders = [f"-I{ROOT}", f"-I{ROOT / 'host/include'}"]
        for source in sources:
            with self.subTest(source.name):
                report = assemble([f'#include "{source}"'], "sm_100", *folders, standard=20).report
                stacks = re.findall(r"(\d+) bytes (?:cumulative )?stack", report)
                self.assert_within(max(map(int, stacks)), STREAM_KERNEL_STACK_BYTES)


if __name__ == "__main__":
    main()
