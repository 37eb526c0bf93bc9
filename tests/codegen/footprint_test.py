"""What a call costs a kernel that has work of its own: registers, launch bounds, code size and `wgmma`."""

import re
import unittest

from bounds import (
    BARRIER,
    COLLECTIVE,
    FP8_SUM,
    HEAVY_COLLECTIVE,
    HELD_COLLECTIVE,
    NAMED_TRANSFER,
    ONE_SHOT_INSTRUCTIONS,
    STORE,
    TILE_COLLECTIVE,
    TILE_TRANSFER,
    TRANSFER,
    WAIT,
    WORD,
    Registers,
)
from toolchain import FULL, ROOT, CodegenTest, Module, assemble, kernel, linked_registers, main, translate

PREAMBLE = ["#include <heddle/device.cuh>", "using namespace heddle;"]
GROUPS = ("Thread", "Warp", "Block")
SIGNAL = "Signal::add((uint64_t*)b, 1)"
MAPPED = "Routes<route::mapped>{}"

WAIT_CALLS = {"none": "", "wait": "wait_until((uint64_t*)b, Compare::ge, step)"}
STORE_CALLS = {"p": "put_value(a + i, v[0], pe)"}
WORD_CALLS = {
    "g": "v[0] += get_value(a + i, pe)",
    "signal": f"fence(); send_signal({SIGNAL}, pe)",
    "atomic": "v[0] += atomic_fetch_update<Update::add>((int*)a + i, step, pe); quiet()",
}
TRANSFER_CALLS = {
    **{f"put_{group}": f"put({group}{{}}, a, b, n, pe)" for group in GROUPS},
    **{f"get_{group}": f"get({group}{{}}, a, b, n, pe)" for group in GROUPS},
}
SIGNALLED_CALLS = {
    f"put_signal_{group}": f"put_signal({group}{{}}, a, b, n, {SIGNAL}, pe)" for group in GROUPS
}
BARRIER_CALLS = {f"barrier_{group}": f"barrier({group}{{}}, Team::world())" for group in GROUPS}
COLLECTIVE_CALLS = {kind: f"{kind}(Block{{}}, Team::world(), a, b, n)" for kind in ("reduce", "fcollect")}
OTHER_COLLECTIVE_CALLS = {
    kind: f"{kind}(Block{{}}, Team::world(), a, b, n{', pe' if kind == 'broadcast' else ''})"
    for kind in ("broadcast", "alltoall", "reducescatter")
}
TILES = "Tile(a, pe, (int)n, n), Tile(b, pe, (int)n, n)"
TILE_CALLS = {
    **{kind: f"{kind}(Block{{}}, {TILES}, pe)" for kind in ("put_tile", "get_tile")},
    **{
        kind: f"{kind}(Block{{}}, Team::world(), {TILES})" for kind in ("put_tile_to_all", "get_reduced_tile")
    },
}
TILE_COLLECTIVE_CALLS = {
    kind: f"{kind}(Block{{}}, Team::world(), {TILES}{', pe' if kind == 'broadcast_tile' else ''})"
    for kind in ("broadcast_tile", "reduce_tile")
}
SAMPLE = [
    (WAIT_CALLS, WAIT),
    (STORE_CALLS, STORE),
    (WORD_CALLS, WORD),
    (TRANSFER_CALLS, TRANSFER),
    (SIGNALLED_CALLS, TRANSFER),
    (BARRIER_CALLS, BARRIER),
    (COLLECTIVE_CALLS, COLLECTIVE),
]
# A kernel's count depends on what else its file holds, so the full run keeps the sample's file as it is.
OTHERS = [
    (OTHER_COLLECTIVE_CALLS, COLLECTIVE),
    (TILE_CALLS, TILE_TRANSFER),
    (TILE_COLLECTIVE_CALLS, TILE_COLLECTIVE),
]
FILES = [SAMPLE, OTHERS] if FULL else [SAMPLE]


def calls_of(classes: list[tuple[dict[str, str], Registers]]) -> dict[str, str]:
    return {name: call for calls, _ in classes for name, call in calls.items()}


CALLS = calls_of([each for classes in FILES for each in classes])


def working_kernel(name: str, call: str, attribute: str = "", first: str = "") -> str:
    """Eight values, their addresses and a loop stay live across the call."""
    each = '_Pragma("unroll") for (int k = 0; k < 8; ++k)'
    return f"""extern "C" __global__ void {attribute}
    k_{name}(float* a, float* b, size_t n, int pe, int steps) {{
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      float v[8];
      {first};
      {each} v[k] = a[i + k * 4096];
      _Pragma("unroll 1") for (int step = 0; step < steps; ++step) {{
        {each} v[k] = v[k] * v[(k + 1) % 8] + b[i + step];
        {call};
      }}
      {each} a[i + k * 4096] = v[k];
    }}"""


def source(calls: dict[str, str], attribute: str = "") -> list[str]:
    return PREAMBLE + [working_kernel(name, call, attribute) for name, call in calls.items()]


class RegisterUse(CodegenTest):
    def test_whole_program(self) -> None:
        for classes in FILES:
            module = assemble(source(calls_of(classes)), "sm_90")
            for calls, bound in classes:
                for name in calls:
                    with self.subTest(name):
                        self.assert_within(module.usage(f"k_{name}").registers, bound.whole)

    def test_relocatable(self) -> None:
        for classes in FILES:
            registers = linked_registers(source(calls_of(classes)), "sm_90")
            for calls, bound in classes:
                for name in calls:
                    with self.subTest(name):
                        self.assert_within(registers[f"k_{name}"], bound.relocatable)

    def test_puts_that_name_their_routes(self) -> None:
        calls = {group: f"put({group}{{}}, a, b, n, pe, {MAPPED})" for group in GROUPS}
        calls["p"] = f"put_value(a + i, v[0], pe, {MAPPED})"
        module, linked = assemble(source(calls), "sm_90"), linked_registers(source(calls), "sm_90")
        for name in calls:
            with self.subTest(name):
                bound = WORD if name == "p" else NAMED_TRANSFER
                self.assert_within(module.usage(f"k_{name}").registers, bound.whole)
                self.assert_within(linked[f"k_{name}"], bound.relocatable)

    def test_values_on_an_open_channel(self) -> None:
        channels = {group: f"Channel channel({group}{{}}, Team::world())" for group in GROUPS}
        channels["Grid"] = "GridChannel channel(Grid{}, Team::world())"
        call = "v[0] += channel.all_reduce(v[1])"
        lines = PREAMBLE + [working_kernel(name, call, first=opens) for name, opens in channels.items()]
        module, linked = assemble(lines, "sm_90"), linked_registers(lines, "sm_90")
        for name in channels:
            with self.subTest(name):
                self.assert_within(module.usage(f"k_{name}").registers, COLLECTIVE.whole)
                self.assert_within(linked[f"k_{name}"], COLLECTIVE.relocatable)

    @unittest.skipUnless(FULL, "only the full run has time for it")
    def test_collectives_on_an_open_channel(self) -> None:
        sink, source = "[=](size_t j, float x) { a[j] += x; }", "[=](size_t j) { return 2 * b[j]; }"
        calls = {
            "pointers": "reduce(channel, a, b, n)",
            "functions": f"reduce(channel, {sink}, {source}, n)",
            "bf16": "reduce(channel, (__nv_bfloat16*)a, (__nv_bfloat16*)b, n)",
            "broadcast": "broadcast(channel, a, b, n, pe)",
        }
        opens = "Channel channel(Block{}, Team::world())"
        lines = PREAMBLE + [working_kernel(name, call, first=opens) for name, call in calls.items()]
        module, linked = assemble(lines, "sm_90"), linked_registers(lines, "sm_90")
        for name in calls:
            with self.subTest(name):
                self.assert_within(module.usage(f"k_{name}").registers, HELD_COLLECTIVE.whole)
                self.assert_within(linked[f"k_{name}"], HELD_COLLECTIVE.relocatable)

    @unittest.skipUnless(FULL, "only the full run has time for it")
    def test_sums_of_other_types_and_groups(self) -> None:
        calls = {
            name: f"reduce(Block{{}}, Team::world(), ({name}*)a, ({name}*)b, n)"
            for name in ("int32_t", "double", "__nv_bfloat16", "__half")
        }
        calls["Thread"] = "reduce(Thread{}, Team::world(), a, b, n)"
        module, linked = assemble(source(calls), "sm_90"), linked_registers(source(calls), "sm_90")
        for name in calls:
            with self.subTest(name):
                self.assert_within(module.usage(f"k_{name}").registers, COLLECTIVE.whole)
                self.assert_within(linked[f"k_{name}"], COLLECTIVE.relocatable)

    @unittest.skipUnless(FULL, "only the full run has time for it")
    def test_the_heavier_collectives(self) -> None:
        world = "Block{}, Team::world()"
        cases = {
            "other_team": ("reduce(Block{}, Team(pe), a, b, n)", HEAVY_COLLECTIVE),
            "warp": ("reduce(Warp{}, Team::world(), a, b, n)", HEAVY_COLLECTIVE),
            "warp_broadcast": ("broadcast(Warp{}, Team::world(), a, b, n, pe)", HEAVY_COLLECTIVE),
            "to_root": (
                f"reduce_to_root({world}, (__nv_bfloat16*)a, (__nv_bfloat16*)b, n, pe)",
                HEAVY_COLLECTIVE,
            ),
            "fp8": (f"reduce({world}, (__nv_fp8_e4m3*)a, (__nv_fp8_e4m3*)b, n)", FP8_SUM),
        }
        lines = ["#include <cuda_fp8.h>", *source({name: call for name, (call, _) in cases.items()})]
        module, linked = assemble(lines, "sm_90"), linked_registers(lines, "sm_90")
        for name, (_, bound) in cases.items():
            with self.subTest(name):
                self.assert_within(module.usage(f"k_{name}").registers, bound.whole)
                self.assert_within(linked[f"k_{name}"], bound.relocatable)

    def test_relocatable_code_links_under_launch_bounds(self) -> None:
        """A file for each bound, since the tightest one in a file holds for all functions that they share."""
        sample = ("p", "wait", "put_signal_Block", "barrier_Block", "reduce")
        calls = {name: CALLS[name] for name in (CALLS if FULL else sample)}
        for threads, blocks in [(1024, 2), (1024, 1), (512, 1), (256, 1)]:
            with self.subTest(threads=threads, blocks=blocks):
                registers = linked_registers(
                    source(calls, f"__launch_bounds__({threads}, {blocks})"), "sm_90"
                )
                for name in calls:
                    self.assertLessEqual(registers[f"k_{name}"] * threads * blocks, 1 << 16, name)

    @unittest.skipUnless(FULL, "only the full run has time for it")
    def test_fused_operations_link_for_the_widest_block(self) -> None:
        bodies = {
            "norm": "__shared__ __align__(16) Bf16 sums[8192]; Channel channel(Block{}, Team::world());"
            "all_reduce_norm(channel, *(NormRows<Bf16>*)a, blockIdx.x, sums)",
            "experts": "Experts experts(Grid{}, *(ExpertView*)a);"
            "experts.dispatch(*(RoutedTokens*)b, *(ExpertInput*)(b + 64));"
            "experts.combine((Bf16*)a, (Bf16*)b, b)",
            "grid": "v[0] += GridChannel(Grid{}, Team::world()).all_reduce(v[1])",
        }
        lines = ["#include <heddle/fused.cuh>", "using Bf16 = __nv_bfloat16;"]
        lines += source(bodies, "__launch_bounds__(1024, 1)")
        for architecture in ("sm_80", "sm_90"):
            registers = linked_registers(lines, architecture)
            for name in bodies:
                with self.subTest(name, architecture=architecture):
                    self.assertLessEqual(registers[f"k_{name}"], 64)


class CodeSize(CodegenTest):
    def test_a_named_one_shot_reduce(self) -> None:
        policy = "Policy<OneShot, Routes<route::peer>>{}"
        call = f"reduce(Block{{}}, Team::world(), (float*)a, (const float*)b, n, Sum{{}}, {policy});"
        module = assemble([*PREAMBLE, kernel("k", call)], "sm_90")
        self.assert_within(module.instructions("k"), ONE_SHOT_INSTRUCTIONS)


class Constants(CodegenTest):
    def test_relocatable_code_loads_none_from_weak_symbols(self) -> None:
        """The linker may replace such a symbol, so the compiler cannot fold what it holds."""
        calls = {name: CALLS[name] for name in ("put_signal_Block", "barrier_Warp", "reduce")}
        module = translate(source(calls), "sm_90", "-rdc=true")
        self.assertEqual(re.findall(r"^\.weak \.global.*", module.ptx, re.MULTILINE), [])


class Inlining(CodegenTest):
    def test_what_is_inlined_late_leaves_no_call_behind(self) -> None:
        """A call by pointer is slow, and a weak function ignores launch bounds."""
        calls = {name: CALLS[name] for name in ("put_signal_Block", "reduce")}
        for architecture in ("sm_90", "sm_100"):  # nvcc has another optimiser from sm_100 on
            with self.subTest(architecture):
                module = translate(source(calls), architecture, "-rdc=true")
                self.assertEqual(re.findall(r"\.callprototype|\.weak \.func", module.ptx), [])


class WarpSyncs(CodegenTest):
    """Where lanes wait apart in a function, only some must seem to call it. Or ptxas drops the warp's next
    sync, and on a GPU the others run ahead. Elsewhere that would only cost the kernel registers."""

    BY_LANE = "%lanemask_lt"

    def test_of_the_caller(self) -> None:
        tiles = "Tile(a, 4, 4, n), Tile(b, 4, 4, n), pe"
        apart = {
            **STORE_CALLS,
            "get_Thread": CALLS["get_Thread"],
            "named": "get(Thread{}, a, b, n, pe, Routes<route::network>{})",
            "strided_Warp": "get_strided(Warp{}, a, b, 2, 2, n, pe)",
            "tile_Warp": f"get_tile(Warp{{}}, {tiles})",
            "sum_Thread": "reduce(Thread{}, Team::world(), a, b, n)",
        }
        whole = WORD_CALLS | {"get_Warp": CALLS["get_Warp"], "tile_Block": f"get_tile(Block{{}}, {tiles})"}
        bodies = translate(source(apart | whole), "sm_90", "-DHEDDLE_CHECKS=0").bodies
        self.assertEqual({name for name in apart | whole if self.BY_LANE in bodies[f"k_{name}"]}, set(apart))

    def test_behind_the_wait_of_a_shot_over_the_network(self) -> None:
        bodies = translate(source({"shot": "fcollect(Warp{}, Team::world(), a, b, n)"}), "sm_90").bodies
        ahead = [body.split("send_and_await")[0] for name, body in bodies.items() if "open_and_run" in name]
        self.assertEqual([self.BY_LANE in code.split("bar.warp.sync")[-1] for code in ahead], [True])


class Tracing(CodegenTest):
    def test_only_a_file_that_asks_holds_the_code(self) -> None:
        calls = {name: CALLS[name] for name in ("wait", "barrier_Warp")}
        for asks in (0, 1):
            module = translate(source(calls), "sm_90", *(["-DHEDDLE_TRACE_KERNELS=1"] * asks))
            for name in calls:
                takes_a_place = "atom.relaxed.gpu.global.add.u64" in module.opcodes(f"k_{name}")
                self.assertEqual(takes_a_place, bool(asks), name)


MMA = """#define MMA(d, x, y) asm volatile( \\
  "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;" \\
  : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(x), "l"(y))"""


def gemm(name: str, producer: str = "", loop: str = "", epilogue: str = "") -> str:
    """A warp-specialised GEMM, with calls after `setmaxnreg.dec`, among MMAs in flight, or behind them."""
    return f"""extern "C" __global__ __launch_bounds__(384, 1)
    void {name}(float* a, float* b, uint64_t x, uint64_t y, int n, int pe) {{
      if (threadIdx.x < 128) {{
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        {producer};
        return;
      }}
      asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      float d[4] = {{}}, e[4] = {{}};
      for (int k = 0; k < n; ++k) {{
        {loop};
        asm volatile("wgmma.fence.sync.aligned;");
        MMA(d, x + k, y);
        MMA(e, x, y + k);
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;");
      }}
      asm volatile("wgmma.wait_group.sync.aligned 0;");
      for (int i = 0; i < 4; ++i) {{
        asm volatile("" : "+f"(d[i]), "+f"(e[i]));  // keeps the reads behind the wait
        a[4 * threadIdx.x + i] = d[i] + e[i];
      }}
      {epilogue};
    }}"""


def losses(module: Module) -> set[str]:
    """The kernels whose `wgmma` ptxas has serialised."""
    return set(re.findall(r"\(C75\d\d\) Potential Performance Loss: wgmma.*'(\w+)'", module.report))


class Wgmma(CodegenTest):
    def assemble_gemms(self, *options: str) -> Module:
        wait = "wait_until((uint64_t*)b, Compare::ge, n)"
        put = f"put_signal(Warp{{}}, a, b, n, {SIGNAL}, pe, {MAPPED})"
        channel = f"Channel c(Warpgroup{{}}, Team::world(), {MAPPED}); c.barrier(); *a = c.all_reduce(*b)"
        kernels = [
            gemm("queries", loop="x += my_pe() + n_pes() + (uint64_t)peer_pointer(a, pe)"),
            gemm("producer_waits", producer=wait),
            gemm("consumer_waits", loop=wait),
            gemm("puts_and_signals", producer=put, epilogue=f"{put}; put_value(a, d[0], pe); quiet()"),
            gemm("channels", producer=channel, epilogue=channel),
            gemm("collective", epilogue="reduce(Warpgroup{}, Team::world(), a, b, n)"),
        ]
        return assemble([*PREAMBLE, MMA, *kernels], "sm_90a", *options)

    def test_calls_leave_it_asynchronous_and_keep_setmaxnreg(self) -> None:
        self.assertNotIn("Potential Performance Loss", self.assemble_gemms().report)

    def test_relocatable_calls_leave_it_asynchronous(self) -> None:
        """Under -rdc ptxas ignores `setmaxnreg`, with or without Heddle."""
        self.assertEqual(losses(self.assemble_gemms("-rdc=true")), set())

    def test_the_example_that_overlaps_a_reducescatter_keeps_it_asynchronous(self) -> None:
        gemm_file = ROOT / "examples/hopper/gemm.cuh"
        module = assemble([f'#include "{gemm_file}"', "auto overlapped = hopper::gemm<true>;"], "sm_90a")
        self.assertIn("wgmma.mma_async", module.ptx)
        self.assertNotIn("Potential Performance Loss", module.report)

    def test_ptxas_warns_of_a_call_among_them(self) -> None:
        """Or the tests above would pass for want of the warning."""
        lines = ["#include <cassert>", "#include <cstdint>", MMA, gemm("asserts", loop="assert(k != pe)")]
        self.assertEqual(losses(assemble(lines, "sm_90a")), {"asserts"})


if __name__ == "__main__":
    main()
