"""The fences of the stream kernels that have protocols of their own. flow.py names the events."""

import re
import unittest
from functools import cache

from flow import traces
from toolchain import FULL, ROOT, CodegenTest, Module, main, translate

# Each starts by claiming its channel or lane. A `call` is a scrub, or a put over the network.
SHOT = "atomic call store write load write sync write"
DIRECT = "atomic call store write load acquire sync write sync call release store load acquire sync write"
TWO_SHOTS = "atomic call store write load store load write sync write"
# Through scratch: what a block offers is released, and its last meeting only says that all has been read.
OFFER = "atomic write sync call release store write load acquire sync"
SLICES = "write sync call release store load acquire sync"
READ = "write sync call store (write )?load acquire sync write"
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
        self.assert_every_trace(module, "two_shots_kernel", TWO_SHOTS)
        self.assert_every_trace(module, "(?:sum|spread)_kernel", DIRECT)

    def test_short_kernels_release_their_scratch(self) -> None:
        module = module_of("collectives/short_scratch_kernels.cu")
        self.assert_every_trace(module, "gather_kernel", f"{OFFER} {READ}")
        self.assert_every_trace(module, "sum_kernel", f"{OFFER} {SLICES} {READ}")

    @unittest.skipUnless(FULL, "takes long to compile")
    def test_a_norm_releases_its_scratch(self) -> None:
        module = module_of("fused/norm_kernels.cu")
        self.assert_every_trace(module, "pair_kernel", f"{OFFER} write sync {READ}")
        self.assert_every_trace(module, "sliced_kernel", f"{OFFER} {SLICES} write sync write sync write")

    def test_short_kernels_bring_no_variable_that_would_slow_their_launch(self) -> None:
        variables = re.compile(r"^(?:\.\w+ )*\.(?:const|global) ", re.MULTILINE)
        for source in ("short_kernels.cu", "short_scratch_kernels.cu"):
            self.assertNotRegex(module_of(f"collectives/{source}").ptx, variables)
        self.assertRegex(module_of("pair_kernel.cu").ptx, variables)

    def test_a_piece_of_a_matched_transfer_lies_between_an_acquire_and_a_release(self) -> None:
        module = module_of("pair_kernel.cu")
        self.assert_every_trace(module, "pair_kernel", PIECE)


if __name__ == "__main__":
    main()
