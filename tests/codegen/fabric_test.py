"""With CUDA 13.3 or later: fabric calls assemble for sm_100, and the endpoint ABI is cuda.h's."""

import subprocess
import tempfile
from pathlib import Path

from bounds import BARE_FABRIC
from collectives_test import FLAG_ROUNDS, KINDS, kernel_for, name_of, of_floats
from lending_test import INCLUDE, LEND
from toolchain import NVCC, ROOT, CodegenTest, assemble, kernel, main, nvcc_version

PREAMBLE = ["#include <cuda_fp8.h>", "#include <heddle/fabric.cuh>", "using namespace heddle;"]
WRITING = ".shared::cta.mbarrier::complete_tx::16B.mbarrier::report::fabric"
READING = ".shared::cta.mbarrier::complete_tx::bytes.mbarrier::report::fabric"
GET = f"fabric.try_get.async{READING}.relaxed.sys.b128"
WAIT = "mbarrier.try_wait.parity.phase_type::primary.acquire.cta.shared::cta.b64"
WAIT_FOR_READS = "fabric.wait.sync_restrict::reads"
WAIT_FOR_GROUPS = "fabric.submit.commit_group fabric.wait.sync_restrict::read"
KINDS_OF_ENDPOINT = {"false": "", "true": ".multimem"}
OPERATORS = {"sum": "add", "min": "min", "max": "max", "bit_and": "and", "bit_or": "or", "bit_xor": "xor"}

ORDERED = ("u32", "s32", "u64", "s64", "f16", "bf16")
COMMON = [(op, ptx) for op in ("bit_and", "bit_or", "bit_xor") for ptx in ("b32", "b64")]
COMMON += [(op, ptx) for op in ("min", "max") for ptx in ORDERED]
COMMON += [("sum", ptx) for ptx in ("u32", "u64", "f16", "bf16", "f32")]
REDUCTIONS = [*COMMON, ("sum", "f64")]

ATOMICS = {"add": "add.u", "float_add": "add.f", "exchange": "exch.b", "compare_exchange": "cas.b"}
ATOMICS |= {f"bit_{op}": f"{op}.b" for op in ("and", "or", "xor")}
HAS_ATOMICS = (13, 5)


def atom(text: str) -> str:
    return f"fabric.try_atom.async{WRITING}.relaxed.sys.{text}"


def put(kind: str = "", form: str = "") -> str:
    return f"fabric.try_put.async{kind}{WRITING}{form}.relaxed.sys.b128"


def pull(text: str) -> str:
    return f"fabric.try_pullred.async.multimem{READING}.relaxed.sys.{text}.sync"


def wrappers(family: bool) -> dict[str, str]:
    """Each call into `instr`, and the instructions that it must become."""
    result = {
        "fabric_get(b, {n, 1, false}, 32, barrier)": GET,
        "fabric_submit()": "fabric.submit",
        "fabric_submit_fetches()": "fabric.submit.op_restrict::fetching",
        "fabric_wait_reads()": WAIT_FOR_READS if nvcc_version() < (13, 5) else WAIT_FOR_GROUPS,
        "mbarrier_init(barrier)": "mbarrier.init.layout::v1.shared::cta.b64",
        "mbarrier_try_wait(barrier, 0)": WAIT,
    }
    for order in ("acquire", "release"):
        for flags, proxies in [
            ("true, false", "fabric::generic"),
            ("false, true", "generic::fabric"),
            ("true, true", "fabric::fabric"),
        ]:
            result[f"fence_fabric<{flags}, MemoryOrder::{order}>()"] = (
                f"fence.proxy.{proxies}.alias.{order}.sys"
            )
    for multicast, kind in KINDS_OF_ENDPOINT.items():
        transfer = f"{{n, 1, {multicast}}}, b, 32, barrier"
        result[f"fabric_put({transfer}, 0x0ff0, kUncounted)"] = put(kind, ".cp_mask")
        for counter, form in {"kUncounted": "", "256": ".counted::bytes"}.items():
            result[f"fabric_put({transfer}, kEveryByte, {counter})"] = put(kind, form)
            for op, ptx in REDUCTIONS:
                call = f"fabric_red<Operand::{ptx}, abi::Operator::{op}>({transfer}, {counter})"
                result[call] = f"fabric.try_red.async{kind}{WRITING}{form}.relaxed.sys.{OPERATORS[op]}.{ptx}"
    for op, ptx in REDUCTIONS:
        text = OPERATORS[op] + (".noftz" if op == "sum" and "16" in ptx else "")
        call = f"bulk_reduce<Operand::{ptx}, abi::Operator::{op}>(a, b, 32)"
        result[call] = f"cp.reduce.async.bulk.relaxed.sys.global.shared::cta.bulk_group.{text}.{ptx}"
    for op, text in ATOMICS.items() if nvcc_version() >= HAS_ATOMICS else ():
        for bits in (32, 64):
            call = f"fabric_atomic<Atomic::{op}, uint{bits}_t>({{n, 1, false}}, b, b, barrier)"
            result[call] = atom(f"{text}{bits}")

    pulls = [(op, ptx, "element") for op, ptx in COMMON]
    if family:
        pulls += [("sum", ptx, "f32") for ptx in ("f16", "bf16")]
        pulls += [
            (op, ptx, "f16" if op == "sum" else "element")
            for op in ("sum", "min", "max")
            for ptx in ("e4m3", "e5m2")
        ]
    for op, ptx, partial in pulls:
        form = f"Operand::{ptx}, abi::Operator::{op}, PartialSum::{partial}"
        call = f"fabric_pullred<{form}>(b, {{n, 1, true}}, 32, barrier)"
        result[call] = pull(OPERATORS[op] + ("" if partial == "element" else f".acc::{partial}") + f".{ptx}")
    return result


def in_session(element: str, statement: str) -> str:
    return (
        "__shared__ fabric::Workspace space; fabric::Session s(Block{}, space); "
        f"[[maybe_unused]] auto* dst = ({element}*)a; auto* tile = ({element}*)b; {statement};"
    )


def transfers(opcodes: set[str]) -> set[str]:
    return {opcode for opcode in opcodes if opcode.startswith("fabric.try_")}


class Fabric(CodegenTest):
    def test_each_wrapper_is_its_own_instruction(self) -> None:
        for architecture, family in [("sm_100", False), ("sm_100a", True)]:
            wanted = {
                call: text for call, text in wrappers(family).items() if not family or "pullred" in call
            }
            lines = [*PREAMBLE, "using namespace heddle::instr;"]
            lines += [
                kernel(f"k{i}", f"[[maybe_unused]] auto* barrier = (uint64_t*)a; {call};")
                for i, call in enumerate(wanted)
            ]
            module = assemble(lines, architecture)
            for index, (call, instruction) in enumerate(wanted.items()):
                with self.subTest(call, architecture=architecture):
                    opcodes = module.opcodes(f"k{index}")
                    found = {
                        text for text in opcodes if text.startswith(("fabric", "fence", "mbarrier", "cp."))
                    }
                    self.assertEqual(found, set(instruction.split()))

    def test_a_session_picks_the_instruction_for_its_type(self) -> None:
        def red(text: str) -> str:
            return f"fabric.try_red.async{WRITING}.relaxed.sys.{text}"

        wanted = {
            in_session("float", "s.put(Block{}, fabric::on(team, dst), tile, n)"): put(),
            in_session("char", "s.put(Warp{}, fabric::across(team, dst), tile, n, fabric::Mask{6})"): put(
                ".multimem", ".cp_mask"
            ),
            in_session("float", "s.get(Thread{}, tile, fabric::on(team, dst), n)"): GET,
            in_session("float", "s.get(Warp{}, tile, fabric::UnicastAddress<float>{7, n}, 4)"): GET,
            in_session("float", "s.put(Warp{}, fabric::MulticastAddress<float>{7, n}, tile, 4)"): put(
                ".multimem"
            ),
            in_session("int", "s.reduce(Block{}, fabric::on(team, dst), tile, n, Sum{})"): red("add.u32"),
            in_session(
                "int64_t", "s.reduce(Block{}, fabric::on(team, dst), tile, n, Min{}, fabric::Mask{1})"
            ): red("min.s64"),
            in_session("float", "s.pull_reduce(Warp{}, tile, fabric::across(team, dst), n, Sum{})"): pull(
                "add.f32"
            ),
        }
        lines = PREAMBLE + [kernel(f"k{i}", body) for i, body in enumerate(wanted)]
        module = assemble(lines, "sm_100")
        for index, (body, instruction) in enumerate(wanted.items()):
            with self.subTest(body):
                self.assertLessEqual({instruction, "fabric.submit"}, module.opcodes(f"k{index}"))
        # sm_120 would assemble these into a trap.
        for architecture, options in [("sm_120", []), ("sm_100", ["-DHEDDLE_FABRIC=0"])]:
            opcodes = assemble(lines[: len(PREAMBLE) + 1], architecture, *options).opcodes("k0")
            self.assertEqual({text for text in opcodes if "fabric" in text}, set())
            self.assertIn("cp.async.bulk.global.shared::cta.bulk_group", opcodes)

    def test_a_call_on_a_word_with_a_loan_has_its_one_transfer(self) -> None:
        atomic = {atom("add.u32")} if nvcc_version() >= HAS_ATOMICS else set()
        wanted = {
            "nvshmem_int_p((int*)a, 1, team)": {put(), put("", ".cp_mask")},
            "*(int*)b = nvshmem_int_g((int*)a, team)": {GET},
            "nvshmem_int_atomic_inc((int*)a, team)": {f"fabric.try_red.async{WRITING}.relaxed.sys.add.u32"},
            "*(int*)b = nvshmem_int_atomic_fetch_inc((int*)a, team)": atomic,
        }
        lines = ["#include <heddle/nvshmem.h>"]
        lines += [kernel(f"k{i}", f"{LEND} {body};") for i, body in enumerate(wanted)]
        module = assemble(lines, "sm_100", INCLUDE)
        for index, (body, instructions) in enumerate(wanted.items()):
            with self.subTest(body):
                self.assertEqual(transfers(module.opcodes(f"k{index}")), instructions)

    def test_a_fence_of_both_orders_has_the_instructions_of_each(self) -> None:
        body = "fabric::fence<fabric::Proxy::fabric, fabric::Proxy::generic, MemoryOrder::acq_rel>(Block{});"
        opcodes = assemble([*PREAMBLE, kernel("k", body)], "sm_100").opcodes("k")
        self.assertEqual(
            {text for text in opcodes if "fabric" in text},
            {f"fence.proxy.fabric::generic.alias.{order}.sys" for order in ("acquire", "release")},
        )

    def test_missing_forms_are_refused_in_words(self) -> None:
        def reduce(element: str, rest: str) -> str:
            return in_session(element, f"s.reduce(Block{{}}, fabric::on(team, dst), tile, n, {rest})")

        proxies = "fabric::Proxy::fabric, fabric::Proxy::generic"
        no_operator = "the fabric lacks this operator for this type"
        refused = {
            reduce("float", "Min{}"): no_operator,
            reduce("int", "Prod{}"): no_operator,
            reduce("int16_t", "Sum{}"): no_operator,
            reduce("__nv_fp8_e4m3", "Sum{}"): no_operator,
            reduce("float", "Sum{}, fabric::Mask{1}"): "a masked reduce takes only integers",
            in_session(
                "float", "s.get(Warp{}, tile, fabric::MulticastAddress<float>{}, n)"
            ): "get reads one PE",
            in_session(
                "__half", "s.pull_reduce(Warp{}, tile, fabric::MulticastAddress<__half>{}, n, Sum{})"
            ): "the switch lacks this pull-reduction",
            f"fabric::fence<{proxies}, MemoryOrder::release, MemoryScope::device>();": "only system scope",
        }
        self.assert_refused(PREAMBLE, "sm_100", refused)

    def test_each_collective_holds_its_transfers_and_fences(self) -> None:
        calls = [of_floats(kind) for kind in KINDS if kind != "sync"]
        calls += [("reduce", "Warp", "__half", "Sum"), ("reduce", "Block", "int", "Sum")]
        lines = ["#include <heddle/device.cuh>", "using namespace heddle;"] + [
            kernel_for(call) for call in calls
        ]
        module = assemble(lines, "sm_100", "-DHEDDLE_STAGING_BYTES=8192")
        fences = {
            f"fence.proxy.{proxies}.alias.{order}.sys"
            for proxies in ("fabric::generic", "generic::fabric", "fabric::fabric")
            for order in ("acquire", "release")
        }
        for call in calls:
            with self.subTest(name_of(call)):
                opcodes = module.opcodes(name_of(call))
                self.assertLessEqual({put(), put(".multimem"), "fabric.submit", *fences}, opcodes)
                if call[0] not in FLAG_ROUNDS:
                    self.assertIn(put("", ".cp_mask"), opcodes)
                self.assertEqual(GET in opcodes, call[0].startswith("reduce"))
                pulls = {text for text in transfers(opcodes) if "red.async" in text}
                if call[0].startswith("reduce") and call[2] != "__half" and nvcc_version() < (13, 5):
                    self.assertIn(pull("add.f32" if call[2] == "float" else "add.u32"), pulls)
                else:
                    self.assertEqual(pulls, set())
                usage = module.usage(name_of(call))
                self.assert_within(usage.registers, BARE_FABRIC)
                self.assertEqual(usage.spilled_bytes, 0)

    def test_the_endpoint_abi_is_that_of_cuda_h(self) -> None:
        include = NVCC.resolve().parents[1] / "include"
        with tempfile.TemporaryDirectory() as folder:
            command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}", "-isystem", str(include)]
            source = Path(__file__).with_name("endpoint_abi.inc")
            result = subprocess.run(
                [*command, "-x", "c++", str(source)], cwd=folder, capture_output=True, text=True, check=False
            )
        self.assertEqual(result.returncode, 0, result.stderr)


if __name__ == "__main__":
    main()
