"""Every multimem wrapper assembles, to its own instruction, and the missing forms are refused in words."""

import re

from toolchain import CodegenTest, assemble, kernel, main, translate

PREAMBLE = ["#include <cuda_fp8.h>", "#include <heddle/primitives/multimem.cuh>", "using namespace heddle;"]
DEVICE = ["#include <heddle/device.cuh>", "using namespace heddle;"]
ORDERING = {"Min": "min", "Max": "max"}
BITWISE = {"And": "and", "Or": "or", "Xor": "xor"}
VECTORS = {4: "", 8: ".v2", 16: ".v4"}

# (type, operator, bytes): the instruction's operator and type, as the PTX ISA lists them.
Forms = dict[tuple[str, str, int], str]


def scalar_forms() -> Forms:
    forms: Forms = {("double", "Sum", 8): "add.f64"}
    for name, ptx, size in [
        ("int32_t", "s32", 4),
        ("uint32_t", "u32", 4),
        ("int64_t", "s64", 8),
        ("uint64_t", "u64", 8),
    ]:
        forms[name, "Sum", size] = "add." + ptx.replace("s64", "u64")
        forms |= {(name, op, size): f"{text}.{ptx}" for op, text in ORDERING.items()}
        forms |= {(name, op, size): f"{text}.b{8 * size}" for op, text in BITWISE.items()}
    return forms


def vector_forms(types: dict[str, str], operators: dict[str, str]) -> Forms:
    return {
        (name, op, size): f"{text}{vector}.{ptx}"
        for name, ptx in types.items()
        for op, text in operators.items()
        for size, vector in VECTORS.items()
    }


HALVES = {"__half": "f16x2", "__nv_bfloat16": "bf16x2"}
FP8 = {"__nv_fp8_e4m3": "e4m3x4", "__nv_fp8_e5m2": "e5m2x4"}
PLAIN = scalar_forms() | vector_forms({"float": "f32"}, {"Sum": "add"})


def load(name: str, op: str, size: int, choices: str = "") -> str:
    return f"*(instr::Word<{size}>*)b = multimem_load_reduce<{op}, {size}{choices}>(Multicast(({name}*)a));"


def reduce(name: str, op: str, size: int, choices: str = "") -> str:
    value = f"*({name}*)b" if (name, op, size) in scalar_forms() else f"*(uint{size // 4}*)b"
    return f"multimem_reduce<{op}{choices}>(Multicast(({name}*)a), {value});"


def store(size: int, choices: str = "") -> str:
    return f"multimem_store<{choices.removeprefix(', ')}>(Multicast((char*)a), *(instr::Word<{size}>*)b);"


def cases(fp8: bool) -> dict[str, str]:
    """Each statement, and the one multimem instruction that it must become."""
    narrow = HALVES | (FP8 if fp8 else {})
    loads = PLAIN | vector_forms(narrow, ORDERING) | vector_forms(HALVES, {"Sum": "add.acc::f32"})
    loads |= vector_forms(FP8 if fp8 else {}, {"Sum": "add.acc::f16"})
    result = {load(*form): f"ld_reduce.weak.global.{text}" for form, text in loads.items()}
    in_element = ", MemoryOrder::weak, MemoryScope::system, Accumulation::element"
    for form, text in vector_forms(narrow, {"Sum": "add"}).items():
        result[load(*form, in_element)] = f"ld_reduce.weak.global.{text}"
    for form, text in (PLAIN | vector_forms(HALVES, {"Sum": "add"})).items():
        result[reduce(*form)] = f"red.relaxed.sys.global.{text}"
    result |= {
        store(size): f"st.weak.global.{text}" for size, text in {4: "b32", 8: "b64", 16: "v4.f32"}.items()
    }

    for scope, suffix in {"block": "cta", "cluster": "cluster", "device": "gpu", "system": "sys"}.items():
        for order in ("relaxed", "acquire", "release"):
            choices, ordering = f", MemoryOrder::{order}, MemoryScope::{scope}", f"{order}.{suffix}.global"
            if order != "release":
                result[load("float", "Sum", 16, choices)] = f"ld_reduce.{ordering}.add.v4.f32"
            if order != "acquire":
                result[store(8, choices)] = f"st.{ordering}.b64"
                result[reduce("uint64_t", "Sum", 8, choices)] = f"red.{ordering}.add.u64"
    return result


def source(statements: dict[str, str]) -> list[str]:
    return PREAMBLE + [kernel(f"k{i}", statement) for i, statement in enumerate(statements)]


class Multimem(CodegenTest):
    def test_each_form_is_its_own_instruction(self) -> None:
        for architecture, fp8 in [("sm_90", False), ("sm_100a", True)]:
            wanted = cases(fp8)
            claim = (
                f"static_assert(multimem_load_reduce_supported<__nv_fp8_e4m3, Sum, 4> == {str(fp8).lower()});"
            )
            module = assemble([*source(wanted), claim], architecture)
            for index, (statement, instruction) in enumerate(wanted.items()):
                with self.subTest(statement, architecture=architecture):
                    found = {
                        opcode for opcode in module.opcodes(f"k{index}") if opcode.startswith("multimem")
                    }
                    self.assertEqual(found, {f"multimem.{instruction}"})

    def test_what_the_switch_reduces_singly_moves_in_adjacent_words(self) -> None:
        for name, loads in {"int32_t": 24, "uint64_t": 16, "double": 16}.items():
            with self.subTest(name):
                move = f"reduce_copy(Block{{}}, Multicast((const {name}*)a), ({name}*)b, n, Sum{{}});"
                module = assemble([*DEVICE, kernel("k", move)], "sm_90")
                self.assertFalse({opcode for opcode in module.opcodes("k") if ".v" in opcode})
                self.assertGreaterEqual(module.bodies["k"].count("multimem.ld_reduce"), loads)

    def test_a_thread_of_a_collective_keeps_its_loads_from_the_switch_in_flight(self) -> None:
        """128 bytes, or 96 in loads of 4."""
        loads = {"float": 8, "__nv_bfloat16": 8, "double": 16, "int32_t": 24}
        options = "Sum{}, Policy<Direct, Routes<route::mapped>>{}"
        kernels = [
            kernel(f"k_{name}", f"reduce(Block{{}}, team, ({name}*)a, ({name}*)b, n, {options});")
            for name in loads
        ]
        bodies = translate(DEVICE + kernels, "sm_90").bodies
        for name, wanted in loads.items():
            with self.subTest(name):
                runs = re.split(r"multimem\.(?:st|red)", bodies[f"k_{name}"])
                self.assertEqual(max(run.count("multimem.ld_reduce") for run in runs), wanted)

    def test_generic_code_compiles_below_sm_90(self) -> None:
        claim = "static_assert(!instr::kHasMultimem && !multimem_load_reduce_supported<float, Sum>);"
        module = assemble(
            [*source({load("float", "Sum", 16): "", store(8): "", reduce("int32_t", "Min", 4): ""}), claim],
            "sm_80",
        )
        for name in ("k0", "k1", "k2"):
            self.assertFalse({opcode for opcode in module.opcodes(name) if opcode.startswith("multimem")})
            self.assertIn("__assertfail", module.bodies[name])

    def test_missing_forms_are_refused_in_words(self) -> None:
        no_operator, no_width = "lacks this operator for this type", "lacks this width for this type"
        refused = {
            load("float", "Min", 4): no_operator,
            load("double", "Max", 8): no_operator,
            load("int32_t", "Prod", 4): no_operator,
            load("int8_t", "Sum", 4): no_operator,
            load("float", "Xor", 4): no_operator,
            load("int32_t", "Sum", 16): no_width,
            load("double", "Sum", 16): no_width,
            load("uint64_t", "And", 4): no_width,
            load("__half", "Sum", 2): no_width,
            load("__nv_fp8_e4m3", "Sum", 4): "fp8 only on sm_100a",
            load("float", "Sum", 4, ", MemoryOrder::release"): "is weak, relaxed or acquire",
            store(2): "stores 4, 8 or 16 bytes",
            store(4, ", MemoryOrder::acquire"): "is weak, relaxed or release",
            reduce("__half", "Min", 4): "for other floats only Sum",
            reduce("__nv_fp8_e5m2", "Sum", 4): "has no fp8",
            reduce("int32_t", "Sum", 4, ", MemoryOrder::weak"): "is relaxed or release",
            "multimem_reduce<Sum>(Multicast((float*)a), 1);": "does not convert",
            "multimem_store(Multicast((const int*)a), 1);": "is not const",
        }
        self.assert_refused(PREAMBLE, "sm_90", refused)


if __name__ == "__main__":
    main()
