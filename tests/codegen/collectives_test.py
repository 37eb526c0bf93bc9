"""What each collective compiles to: its multimem instructions, its fences, and its registers."""

import re
from typing import ClassVar

import bounds
from toolchain import FULL, CodegenTest, Module, assemble, kernel, main, translate

PREAMBLE = ["#include <heddle/device.cuh>", "using namespace heddle;"]
FLAG_ROUNDS = ("sync", "barrier")
KINDS = (*FLAG_ROUNDS, "broadcast", "fcollect", "alltoall", "reduce", "reducescatter")

# (collective, group, type, operator)
Call = tuple[str, str, str, str]


def name_of(call: Call) -> str:
    return "_".join(part.strip("_") for part in call if part)


def statement_of(call: Call, team: str, root: str) -> str:
    kind, group, element, op = call
    arguments = [f"{group}{{}}", team]
    if kind not in FLAG_ROUNDS:
        arguments += [f"({element}*)a", f"(const {element}*)b", "n"]
    if kind == "broadcast":
        arguments.append(root)
    if op:
        arguments.append(f"{op}{{}}")
    return f"heddle::{kind}({', '.join(arguments)});"


def kernel_for(call: Call) -> str:
    return kernel(name_of(call), statement_of(call, "team", "team >> 10"))


def loop_kernel_for(call: Call) -> str:
    loop = f"for (int i = 1; i <= team; ++i) {statement_of(call, 'Team::world()', '0')}"
    return kernel(name_of(call), loop).replace("void ", "void __launch_bounds__(512) ", 1)


def of_floats(kind: str, group: str = "Block") -> Call:
    return (kind, group, "" if kind in FLAG_ROUNDS else "float", "Sum" if kind.startswith("reduce") else "")


def spread() -> list[Call]:
    """The calls whose registers are checked: each collective for a block, then other scopes and types."""
    calls = [of_floats(kind) for kind in KINDS]
    calls += [of_floats("barrier", "Thread"), of_floats("barrier", "Warp")]
    calls += [("reduce", "Warp", "__nv_bfloat16", "Sum"), ("reduce", "Thread", "int64_t", "Max")]
    if FULL:
        calls += [of_floats(kind, group) for kind in KINDS for group in ("Thread", "Warp", "Grid")]
        calls += [
            ("reduce", "Block", *pair) for pair in [("__half", "Min"), ("double", "Prod"), ("uint8_t", "Sum")]
        ]
        calls += [("reducescatter", "Warp", *pair) for pair in [("int16_t", "Prod"), ("uint32_t", "Xor")]]
    return list(dict.fromkeys(calls))


class Collectives(CodegenTest):
    # Beyond about 30, ptxas gives every kernel of a file more registers; docs/performance.md says so.
    CALLS_IN_FILE = 24
    modules: ClassVar[dict[Call, Module]] = {}

    @classmethod
    def setUpClass(cls) -> None:
        for first in range(0, len(spread()), cls.CALLS_IN_FILE):
            calls = spread()[first : first + cls.CALLS_IN_FILE]
            module = assemble(PREAMBLE + [kernel_for(call) for call in calls], "sm_90")
            cls.modules |= dict.fromkeys(calls, module)

    def multimem_of(self, call: Call) -> set[str]:
        opcodes = self.modules[call].opcodes(name_of(call))
        return {opcode.removeprefix("multimem.") for opcode in opcodes if opcode.startswith("multimem.")}

    def test_each_holds_its_multimem_instructions(self) -> None:
        flag = "red.relaxed.sys.global.add.u64"
        line, wide_store = "st.relaxed.sys.global.b64", "st.weak.global.v4.f32"
        wide_load = "ld_reduce.weak.global.add.v4.f32"
        edges = {"red.relaxed.sys.global.and.b32", "red.relaxed.sys.global.or.b32"}
        wanted = {
            "broadcast": {flag, line, wide_store, *edges},
            "fcollect": {flag, line, wide_store, *edges},
            "alltoall": {flag},
            "reduce": {flag, line, wide_store, wide_load},
            "reducescatter": {flag, wide_load},
        }
        for kind in FLAG_ROUNDS:
            self.assertEqual(self.multimem_of(of_floats(kind)), {flag})
        for kind, instructions in wanted.items():
            with self.subTest(kind):
                found = self.multimem_of(of_floats(kind))
                self.assertLessEqual(instructions, found)
                self.assertEqual(any("ld_reduce" in text for text in found), kind.startswith("reduce"))

    def test_floats_are_summed_in_fp32_and_never_by_red(self) -> None:
        found = self.multimem_of(("reduce", "Warp", "__nv_bfloat16", "Sum"))
        loads = {text for text in found if text.startswith("ld_reduce")}
        self.assertIn("ld_reduce.weak.global.add.acc::f32.v4.bf16x2", loads)
        self.assertTrue(all(".acc::f32" in text for text in loads), loads)
        for call in spread():
            reductions = {text for text in self.multimem_of(call) if text.startswith("red.")}
            self.assertTrue(all(text.endswith((".u64", ".b32")) for text in reductions), reductions)

    def test_each_holds_its_fences(self) -> None:
        """Under the default policy, which calls what fences_test.py sees inline."""
        wanted = {"fence.acquire.sys", "fence.release.sys", "fence.proxy.alias"}
        for kind in KINDS:
            with self.subTest(kind):
                self.assertLessEqual(wanted, self.modules[of_floats(kind)].opcodes(name_of(of_floats(kind))))

    def test_without_staging_there_is_no_shared_memory_and_no_bulk_code(self) -> None:
        for call, module in self.modules.items():
            self.assertNotIn("cp.async.bulk", module.ptx)
            self.assertEqual(module.usage(name_of(call)).shared_bytes, 0)

    def test_registers(self) -> None:
        for call in spread():
            with self.subTest(name_of(call)):
                usage = self.modules[call].usage(name_of(call))
                self.assert_within(
                    usage.registers, bounds.BARE_BARRIER if call[0] in FLAG_ROUNDS else bounds.BARE_COLLECTIVE
                )
                self.assertEqual(usage.spilled_bytes, 0)

    def test_registers_of_a_block_with_floats(self) -> None:
        for kind in KINDS:
            with self.subTest(kind):
                usage = self.modules[of_floats(kind)].usage(name_of(of_floats(kind)))
                self.assert_within(usage.registers, bounds.BARE_BLOCK_OF_FLOATS)


def wide_loads_in_a_row(ptx: str) -> list[int]:
    """The loads of 16 bytes between one store, addition or `after_all` and the next."""
    runs = re.split(r"\bst\.|\bor\.b32|\badd\.(?:rn\.)?f32", ptx)
    return [len(re.findall(r"\bld\.(?:v2\.[ub]64|v4\.[ubf]32)", run)) for run in runs]


class LoadsFromPeers(CodegenTest):
    def test_a_thread_keeps_128_bytes_in_flight(self) -> None:
        """In the loops for 2, up to 4 and the first 8 members. Further ones share that room with the total,
        and the loop for irregular teams keeps 64."""
        options = "Sum{}, Policy<Direct, Routes<route::peer>>{}"
        elements = {"float": 7, "__nv_bfloat16": 5, "int64_t": 7}
        kernels = [
            kernel(f"k_{name}", f"reduce(Block{{}}, team, ({name}*)a, ({name}*)b, n, {options});")
            for name in elements
        ]
        bodies = translate(PREAMBLE + kernels, "sm_90").bodies
        for name, further in elements.items():
            with self.subTest(name):
                loads = wide_loads_in_a_row(bodies[f"k_{name}"])
                self.assertEqual(sorted(count for count in loads if count > 1), [4, further, 8, 8, 8])

    def test_so_does_a_copy(self) -> None:
        calls = {
            "broadcast": "broadcast(Block{}, team, a, b, n, 1, Policy<Direct, Routes<route::peer>>{});",
            "pull": "fcollect(Warp{}, team, a, b, n, Pull{});",
            "copy_to": "copy_to(Block{}, peer_pointer((float*)b, 1), (float*)a, n);",
        }
        bodies = translate(
            PREAMBLE + [kernel(f"k_{name}", call) for name, call in calls.items()], "sm_90"
        ).bodies
        for name in calls:
            with self.subTest(name):
                self.assertEqual(max(wide_loads_in_a_row(bodies[f"k_{name}"])), 8)


class CallsInALoop(CodegenTest):
    def test_their_registers_and_spills_under_launch_bounds(self) -> None:
        groups = ("Thread", "Warp", "Block") if FULL else ("Block",)
        calls = [
            of_floats(kind, group)
            for kind in (KINDS if FULL else ("barrier", "broadcast", "reduce"))
            for group in groups
        ]
        module = assemble(PREAMBLE + [loop_kernel_for(call) for call in calls], "sm_90")
        for call in calls:
            with self.subTest(name_of(call)):
                usage = module.usage(name_of(call))
                self.assert_within(
                    usage.registers,
                    bounds.LOOPED_BARRIER if call[0] in FLAG_ROUNDS else bounds.LOOPED_COLLECTIVE,
                )
                self.assert_within(usage.spilled_bytes, bounds.LOOPED_SPILLED_BYTES)


class StagedCollectives(CodegenTest):
    def test_they_use_the_bulk_engine_within_their_registers(self) -> None:
        calls = [of_floats("fcollect"), ("reduce", "Warp", "__half", "Sum")]
        if FULL:
            calls = list(dict.fromkeys([*calls, *spread()]))
        module = assemble(
            PREAMBLE + [kernel_for(call) for call in calls], "sm_90", "-DHEDDLE_STAGING_BYTES=8192"
        )
        for call in calls:
            with self.subTest(name_of(call)):
                usage = module.usage(name_of(call))
                self.assert_within(usage.registers, bounds.BARE_STAGED)
                self.assertEqual(usage.spilled_bytes, 0)
                if call[0] not in FLAG_ROUNDS:
                    self.assertEqual(usage.shared_bytes, 8192)
                    wanted = {
                        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes",
                        "fence.proxy.async.global",
                    }
                    self.assertLessEqual(wanted, module.opcodes(name_of(call)))


if __name__ == "__main__":
    main()
