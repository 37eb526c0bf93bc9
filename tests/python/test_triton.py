"""Triton compiles without a GPU, all the way to a cubin."""

import os
import re
import subprocess
import tempfile
from types import SimpleNamespace

import heddle
import pytest
from pes import FULL, needs_gpu, on_pes, raises

os.environ["TRITON_CACHE_DIR"] = (cache := tempfile.TemporaryDirectory()).name
triton = pytest.importorskip("triton")

import heddle.triton  # noqa: E402
import triton_kernels as kernels  # noqa: E402
from triton.backends.compiler import GPUTarget  # noqa: E402

PES = 2


def compile_for(capability, kernel, types, constants=None, **options):
    signature = dict(zip(kernel.arg_names, types, strict=True))
    return triton.compile(
        triton.compiler.ASTSource(kernel, signature, constants),
        target=GPUTarget("cuda", capability, 32),
        options={"extern_libs": heddle.triton.extern_libs(capability), **options},
    )


def symbols_of(compiled):
    cubin = compiled.metadata_group[f"{compiled.name}.cubin"]
    return subprocess.run(["readelf", "-sW", cubin], capture_output=True, text=True, check=True).stdout


def compile_ring(capability):
    types = ["*fp32", "*fp32", "*u64", "*fp32", "i32", "constexpr"]
    return compile_for(capability, kernels.ring_and_sum, types, {"COUNT": 256}, num_warps=32)


@pytest.mark.parametrize("capability", [80, 90, 100] if FULL else [80, 90])
def test_a_kernel_becomes_a_cubin(capability):
    compiled = compile_ring(capability)
    assert "heddle_state_block" in symbols_of(compiled)
    assert ("multimem." in compiled.asm["ptx"]) == (capability >= 90)
    # ptxas would drop it too, but only after parsing it.
    assert "heddle_triton_all_gather" not in compiled.asm["ptx"]


def test_arguments_reach_a_call_and_its_result_comes_back():
    """LLVM cannot see that the assembly uses the one and gives the other, and must not optimise them away."""
    ptx = compile_for(90, kernels.store_a_pe, ["*i32"]).asm["ptx"]
    kernel = ptx[ptx.index(".entry") :].split(".func")[0]
    assert sorted(re.findall(r"st\.param\.b64\s+\[param(\d)\S*\], (\w+)", kernel)) == [("0", "7"), ("1", "9")]
    assert re.search(r"ld\.param\.\w+\s+%\w+, \[retval0", kernel) and "st.global" in kernel


def test_every_call_compiles_beside_libdevice_and_assertions():
    compiled = compile_for(80, kernels.every_other_call, ["*bf16", "*bf16", "*i64", "i32", "i64"], debug=True)
    assert "heddle_triton_reduce_scatter_sum_bf16, (" in compiled.asm["ptx"]


def test_a_kernel_that_makes_no_call_keeps_the_state_that_it_is_given():
    compiled = compile_for(90, kernels.only_libdevice, ["*fp32"])
    assert b"heddle_state_block" in compiled.asm["cubin"] and "heddle_state_block" in symbols_of(compiled)


def test_the_decorator_links_the_library(monkeypatch):
    gpu = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", gpu)
    x = triton.runtime.MockTensor(triton.language.float32)
    compiled = heddle.triton.jit(do_not_specialize=["x"])(kernels.reduction.fn).warmup(x, x, "max", grid=(1,))
    assert "heddle_triton_all_reduce_max_fp32, (" in compiled.asm["ptx"]


def test_a_call_beside_a_dot_keeps_the_wgmma_pipeline(monkeypatch, capsys):
    monkeypatch.setattr(triton.knobs.nvidia, "dump_ptxas_log", True)
    compiled = compile_for(90, kernels.multiply_and_send, ["*fp16", "*fp16", "*fp32", "*i64", "i32"])
    log = capsys.readouterr().out
    assert "wgmma.mma_async" in compiled.asm["ptx"] and "registers" in log
    assert "serialized" not in log


def test_the_collectives_share_their_cold_paths():
    """A change in the headers could bypass the overloads of shared_paths.cuh, and only slow ptxas down."""
    with open(heddle.triton.extern_libs(90)["heddle"]) as library:
        text = library.read()
    call = text.split("@heddle_triton_all_reduce_sum_fp32(")[1].split("\n}")[0]
    assert all(name in call for name in ("report_apart", "scrub_apart", "exchange_flags", "gather_next"))
    assert "open_and_run_any" not in text


def test_each_reduction_on_offer_is_in_the_library():
    with open(heddle.triton.extern_libs(90)["heddle"]) as library:
        defined = {
            line.split("@heddle_triton_")[1].split("(")[0] for line in library if line.startswith("define")
        }
    offered = {
        f"{name}_{op}_{element}"
        for name, ops in heddle.triton._REDUCTIONS.items()
        for op, elements in ops.items()
        for element in elements
    }
    assert offered == {name for name in defined if "reduce" in name}


@pytest.mark.parametrize(
    ("kernel", "types", "constants", "words"),
    [
        ("reduction", ["*fp64", "*fp64", "constexpr"], {"OP": "sum"}, "there is no 'sum' of fp64"),
        ("reduction", ["*fp32", "*fp16", "constexpr"], {"OP": "sum"}, "pointers to one type"),
        ("block_of_pes", ["*fp32"], None, "Pass one pointer or integer"),
    ],
)
def test_a_mistake_is_named_when_compiling(kernel, types, constants, words):
    with raises(triton.CompilationError, words):
        compile_for(90, getattr(kernels, kernel), types, constants)


def test_only_kernels_that_call_heddle_get_its_state(monkeypatch, tmp_path):
    initialised = []
    monkeypatch.setattr(heddle.triton, "init_module", initialised.append)
    (tmp_path / "other.cubin").write_bytes(b"\x7fELF")
    triton.knobs.runtime.kernel_load_end_hook(
        1, 0, "other", {"other.cubin": str(tmp_path / "other.cubin")}, ""
    )
    triton.knobs.runtime.kernel_load_end_hook(2, 0, "ring_and_sum", compile_ring(90).metadata_group, "")
    assert initialised == [2]


@needs_gpu
@on_pes
def test_a_ring_and_a_sum():
    import heddle.torch
    import torch

    size = heddle.n_pes()
    inbox, total, signal = (
        heddle.torch.zeros(256),
        heddle.torch.zeros(256),
        heddle.torch.zeros(1, torch.int64),
    )
    for round in range(2, 22):
        x = torch.full((256,), float(round + heddle.my_pe()), device="cuda")
        kernels.ring_and_sum[(1,)](x, inbox, signal, total, round, COUNT=256)
        assert (total == 2 * size * round + size * (size - 1)).all()
