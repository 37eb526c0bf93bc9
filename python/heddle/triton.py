"""Heddle's device calls in Triton kernels, which are decorated with this module's `jit`.

A program makes each call as a whole. The arguments are scalars, counts are in elements, and a `pe` is a
number in the whole job. A `team` is a handle, 0 being the world. Programs that are in collectives at once
each need a `channel` of their own, such as their program id.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton
from triton.language import core

from ._errors import Unsupported
from ._modules import finalize_module, init_module
from ._paths import get_prefix

# Those of python/device/triton.cu.
_REDUCTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "all_reduce": {"sum": ("fp16", "bf16", "fp32", "int32"), "min": ("fp32",), "max": ("fp32",)},
    "reduce_scatter": {"sum": ("fp16", "bf16", "fp32")},
}


def extern_libs(capability: int) -> dict[str, str]:
    """The option of that name, for `triton.compile`. `capability` is such as 90."""
    if capability < 80:
        raise Unsupported(
            f"heddle.triton: the GPU has compute capability {capability}, and needs 80 or more."
        )
    library = "triton_sm90a.ll" if capability >= 90 else "triton_sm80.ll"
    return {"heddle": str(Path(get_prefix(), "lib", "heddle", library))}


class _Kernel(triton.JITFunction):
    @functools.cached_property
    def _libraries(self) -> dict[str, str]:
        return extern_libs(triton.runtime.driver.active.get_current_target().arch)

    def run(self, *args: Any, **options: Any) -> Any:
        options["extern_libs"] = {**(options.get("extern_libs") or {}), **self._libraries}
        return super().run(*args, **options)


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`triton.jit` for a kernel that calls Heddle. The functions that it calls keep Triton's own."""
    return functools.partial(jit, **options) if function is None else _Kernel(function, **options)


def _on_load(module: int, function: int, name: str, files: dict[str, str], digest: str) -> None:
    cubins = (Path(path) for file, path in files.items() if file.endswith(".cubin"))
    if any(b"heddle_state_block" in cubin.read_bytes() for cubin in cubins):
        init_module(module)


triton.knobs.runtime.kernel_load_end_hook.add(_on_load)
# Triton 3.6 unloads no kernel.
if hasattr(triton.knobs.runtime, "kernel_unload_hook"):
    triton.knobs.runtime.kernel_unload_hook.add(lambda module, *_: finalize_module(module))


def _word(semantic: Any, name: str, value: Any) -> Any:
    scalar = semantic.to_tensor(value)
    if scalar.type.is_block() or not (scalar.dtype.is_ptr() or scalar.dtype.is_int()):
        raise TypeError(f"heddle.triton.{name}: an argument is {scalar.type}. Pass one pointer or integer.")
    return semantic.cast(scalar, core.int64)


def _call(semantic: Any, name: str, *arguments: Any) -> Any:
    words = [_word(semantic, name, argument) for argument in arguments]
    symbols = {(core.int64,) * len(words): (f"heddle_triton_{name}", core.int64)}
    return core.extern_elementwise("", "", words, symbols, is_pure=False, _semantic=semantic)


def _element(name: str, *pointers: Any) -> Any:
    kinds = [getattr(pointer, "dtype", None) for pointer in pointers]
    elements = [getattr(kind, "element_ty", None) for kind in kinds]
    if any(element is None or element != elements[0] for element in elements):
        given = " and ".join(str(kind or "a constant") for kind in kinds)
        raise TypeError(f"heddle.triton.{name}: the arrays are {given}. Pass pointers to one type.")
    return elements[0]


def _buffers(semantic: Any, name: str, x: Any, out: Any, count: Any) -> tuple[Any, Any, Any]:
    """The destination, the source and the bytes."""
    itemsize = max(_element(name, x, out).primitive_bitwidth // 8, 1)
    return out, x, semantic.mul(_word(semantic, name, count), _word(semantic, name, itemsize), False)


def _signal(name: str, signal: Any) -> Any:
    if _element(name, signal) not in (core.uint64, core.int64):
        raise TypeError(f"heddle.triton.{name}: signal is {signal.dtype}. Pass a pointer to uint64 or int64.")
    return signal


def _reduction(name: str, op: Any, x: Any, out: Any) -> str:
    op, element = getattr(op, "value", op), _element(name, x, out).name
    if element not in _REDUCTIONS[name].get(op, ()):
        offered = "; ".join(f"{known} of {', '.join(types)}" for known, types in _REDUCTIONS[name].items())
        raise Unsupported(f"heddle.triton.{name}: there is no {op!r} of {element}. There are: {offered}.")
    return f"{name}_{op}_{element}"


@core.builtin
def my_pe(_semantic: Any = None) -> Any:
    return _semantic.cast(_call(_semantic, "my_pe"), core.int32)


@core.builtin
def n_pes(_semantic: Any = None) -> Any:
    return _semantic.cast(_call(_semantic, "n_pes"), core.int32)


@core.builtin
def team_rank(team: Any, _semantic: Any = None) -> Any:
    return _semantic.cast(_call(_semantic, "team_rank", team), core.int32)


@core.builtin
def team_size(team: Any, _semantic: Any = None) -> Any:
    return _semantic.cast(_call(_semantic, "team_size", team), core.int32)


@core.builtin
def team_pe(team: Any, rank: Any, _semantic: Any = None) -> Any:
    return _semantic.cast(_call(_semantic, "team_pe", team, rank), core.int32)


@core.builtin
def peer_pointer(symmetric: Any, pe: Any, _semantic: Any = None) -> Any:
    """For `tl.load` and `tl.store` on a PE's copy. Null if that is not mapped."""
    _element("peer_pointer", symmetric)
    return _semantic.cast(_call(_semantic, "peer_pointer", symmetric, pe), symmetric.dtype)


@core.builtin
def put(x: Any, out: Any, count: Any, pe: Any, _semantic: Any = None) -> None:
    """Copies `x` into the symmetric `out` of `pe`."""
    _call(_semantic, "put", *_buffers(_semantic, "put", x, out, count), pe)


@core.builtin
def get(x: Any, out: Any, count: Any, pe: Any, _semantic: Any = None) -> None:
    """Copies the symmetric `x` of `pe` into `out`."""
    _call(_semantic, "get", *_buffers(_semantic, "get", x, out, count), pe)


@core.builtin
def put_signal(
    x: Any, out: Any, count: Any, pe: Any, signal: Any, value: Any, add: Any = False, _semantic: Any = None
) -> None:
    """Whoever sees the signal sees the data."""
    buffers = _buffers(_semantic, "put_signal", x, out, count)
    _call(_semantic, "put_signal", *buffers, _signal("put_signal", signal), value, add, pe)


@core.builtin
def send_signal(pe: Any, signal: Any, value: Any, add: Any = False, _semantic: Any = None) -> None:
    """Whoever sees the signal sees what this program has stored or put on `pe` before."""
    _call(_semantic, "send_signal", _signal("send_signal", signal), value, add, pe)


@core.builtin
def wait_signal(signal: Any, value: Any, _semantic: Any = None) -> None:
    """Waits until this PE's signal is at least `value`."""
    _call(_semantic, "wait_signal", _signal("wait_signal", signal), value)


@core.builtin
def fence(_semantic: Any = None) -> None:
    """This program's earlier puts and stores to a PE arrive before its later ones."""
    _call(_semantic, "fence")


@core.builtin
def quiet(_semantic: Any = None) -> None:
    """Waits until this program's puts and stores have arrived."""
    _call(_semantic, "quiet")


@core.builtin
def sync(team: Any = 0, channel: Any = 0, _semantic: Any = None) -> None:
    _call(_semantic, "sync", team, channel)


@core.builtin
def barrier(team: Any = 0, channel: Any = 0, _semantic: Any = None) -> None:
    _call(_semantic, "barrier", team, channel)


@core.builtin
def broadcast(
    x: Any, out: Any, count: Any, root: Any, team: Any = 0, channel: Any = 0, _semantic: Any = None
) -> None:
    _call(_semantic, "broadcast", team, channel, *_buffers(_semantic, "broadcast", x, out, count), root)


@core.builtin
def all_gather(x: Any, out: Any, count: Any, team: Any = 0, channel: Any = 0, _semantic: Any = None) -> None:
    """`out` gets `count` elements from each member."""
    _call(_semantic, "all_gather", team, channel, *_buffers(_semantic, "all_gather", x, out, count))


@core.builtin
def all_to_all(x: Any, out: Any, count: Any, team: Any = 0, channel: Any = 0, _semantic: Any = None) -> None:
    """Each member gets `count` elements from each."""
    _call(_semantic, "all_to_all", team, channel, *_buffers(_semantic, "all_to_all", x, out, count))


@core.builtin
def all_reduce(
    x: Any, out: Any, count: Any, op: Any = "sum", team: Any = 0, channel: Any = 0, _semantic: Any = None
) -> None:
    _call(_semantic, _reduction("all_reduce", op, x, out), team, channel, out, x, count)


@core.builtin
def reduce_scatter(
    x: Any, out: Any, count: Any, op: Any = "sum", team: Any = 0, channel: Any = 0, _semantic: Any = None
) -> None:
    """`out` gets `count` elements."""
    _call(_semantic, _reduction("reduce_scatter", op, x, out), team, channel, out, x, count)
