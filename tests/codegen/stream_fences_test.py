"""The fences of the stream kernels that have protocols of their own. flow.py names the events."""

import re
from functools import cache

from flow import traces
from toolchain import ROOT, CodegenTest, Module, main, translate

# Each starts by claiming its channel or lane. A `call` is a scrub, or a put over the network.
SHOT = "atomic call store write load write sync write"
DIRECT = "atomic call store write load acquire sync write sync call release store load acquire sync write"
PIECE = "atomic sync load acquire sync (write|call) sync release .*store gpu_fence store"


@cache
def module_of(source: str) -> Module:
    folders = [f"-I{ROOT}", f"-I{ROOT / 'host/include'}"]
    return translate([f'#include "host/kernels/{source}"'], "sm_90", *folders, standard=20)


class StreamFences(CodegenTest):
    def assert_every_trace(self, module: Module, kernel: str, pattern: str) -> None:
        names = re.findall(rf"\.entry (\w+{kernel}\w+)", module.ptx)
        self.assertTrue(names)
        for name in names:
            with self.subTest(name):
                for trace in traces(module, name):
                    self.assertRegex(trace, f"^{pattern}$")

    def test_short_kernels_release_only_what_they_wrote_to_others(self) -> None:
        module = module_of("collectives/short_kernels.cu")
        self.assert_every_trace(module, "shot_kernel", SHOT)
        self.assert_every_trace(module, "(?:sum|spread)_kernel", DIRECT)

    def test_short_kernels_bring_no_variable_that_would_slow_their_launch(self) -> None:
        variables = re.compile(r"^(?:\.\w+ )*\.(?:const|global) ", re.MULTILINE)
        self.assertNotRegex(module_of("collectives/short_kernels.cu").ptx, variables)
        self.assertRegex(module_of("pair_kernel.cu").ptx, variables)

    def test_a_piece_of_a_matched_transfer_lies_between_an_acquire_and_a_release(self) -> None:
        module = module_of("pair_kernel.cu")
        self.assert_every_trace(module, "pair_kernel", PIECE)


if __name__ == "__main__":
    main()
