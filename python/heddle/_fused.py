"""The fused operations. docs/fused.md has their arithmetic and their limits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _job, _native, _teams
from ._arguments import integer
from ._call import Call, CollectiveWhere, finish
from ._errors import InvalidArgument
from ._heap import SymmetricArray
from ._native import Array

if TYPE_CHECKING:
    from typing_extensions import Unpack

FP8 = "float8_e4m3fn"
SCALED_ELEMENTS = 128
_NO_TOKENS = (None, None, 0)
_NO_ROWS = (None, None, None, None)


def _count_rows(call: Call, name: str, x: Any, array: Array, hidden: int) -> int:
    shape = tuple(getattr(x, "shape", ()))
    if hidden == 0 or array.size % hidden or (len(shape) > 1 and shape[-1] != hidden):
        raise InvalidArgument(f"{call.name}: {name} has the shape {shape}. Pass rows of {hidden} elements.")
    return integer(call.name, "the number of rows", array.size // hidden)


def all_reduce_norm(
    x: Any,
    weight: Any,
    out: Any = None,
    *,
    residual: Any = None,
    epsilon: float = 1e-6,
    quantized: Any = None,
    scales: Any = None,
    **where: Unpack[CollectiveWhere],
) -> None:
    """Sums the members' rows `x`, adds that to `residual` in place, and takes the RMSNorm.

    The result goes to `out`, to `quantized` as e4m3 with a float32 of `scales` a row, or to both. Without
    either it replaces `x`.
    """
    call = Call("heddle.all_reduce_norm", x, **where)
    rows = call.array("x", x)
    if rows.dtype not in ("bfloat16", "float16"):
        raise InvalidArgument(f"{call.name}: x holds {rows.dtype}. Pass bfloat16 or float16.")
    if (quantized is None) != (scales is None):
        raise InvalidArgument(f"{call.name}: pass both of quantized and scales, or neither.")
    weights = call.holding("weight", weight, rows.dtype)
    tokens = _count_rows(call, "x", x, rows, weights.size)
    pending = _native.all_reduce_norm(
        call.place,
        rows,
        call.optional("residual", residual, rows.dtype, rows.size),
        weights,
        rows if out is None and quantized is None else call.optional("out", out, rows.dtype, rows.size),
        tokens,
        float(epsilon),
        call.optional("quantized", quantized, FP8, rows.size),
        call.optional("scales", scales, "float32", tokens),
    )
    finish(pending)


class ExpertExchange:
    """Dispatch and combine for a mixture of experts. It serves every layer of one shape, one batch at a time.

    Making one is collective over all PEs, each of which passes its own team. It is freed as an array is.
    """

    def __init__(
        self,
        *,
        hidden: int,
        top_k: int,
        experts_per_member: int,
        max_tokens: int,
        capacity: int,
        fp8: bool = False,
        team: _teams.Team | None = None,
    ) -> None:
        call = "heddle.ExpertExchange"
        self.team = _teams.resolve(call, team)
        self.hidden = integer(call, "hidden", hidden)
        self.top_k = integer(call, "top_k", top_k)
        self.experts_per_member = integer(call, "experts_per_member", experts_per_member)
        self.max_tokens = integer(call, "max_tokens", max_tokens)
        self.capacity = integer(call, "capacity", capacity)
        self.fp8 = bool(fp8)
        self._tokens: int | None = None  # of the last dispatch

        heap = _job.current(call).heap
        heap.make_room(call, "an exchange")
        shape = (self.hidden, self.top_k, self.experts_per_member, self.max_tokens, self.capacity, self.fp8)
        self._native = _native.make_exchange(self.team.handle, *shape)
        # Teams may differ in their shapes, and all PEs must count a block alike.
        own_bytes = 2 * self.hidden * (2 * self.max_tokens + self.capacity)
        owner = heap.adopt(max(map(int, _native.gather(call, b"%d" % own_bytes))), self._native.release)
        # Experts that write their rows here spare the combine a copy.
        self.results = SymmetricArray(owner, self._native.results, (self.capacity, self.hidden), "bfloat16")
        self._owner = owner

    def _call(self, name: str, leading: Any, stream: Any) -> Call:
        return Call(f"heddle.ExpertExchange.{name}", leading, self.team, stream)

    def _sent(self, call: Call, tokens: Any, experts: Any) -> tuple[Array, Array, int]:
        rows = call.holding("tokens", tokens, "bfloat16")
        count = _count_rows(call, "tokens", tokens, rows, self.hidden)
        return rows, call.exactly("experts", experts, "int32", count * self.top_k), count

    def _received(
        self, call: Call, rows: Any, counts: Any, scales: Any, offsets: Any
    ) -> tuple[Array, Array | None, Array, Array | None]:
        if (scales is not None) != self.fp8:
            raise InvalidArgument(f"{call.name}: pass scales if the exchange has fp8, and only then.")
        elements = self.capacity * self.hidden
        return (
            call.exactly("rows", rows, FP8 if self.fp8 else "bfloat16", elements),
            call.optional("scales", scales, "float32", elements // SCALED_ELEMENTS),
            call.exactly("counts", counts, "int32", self.experts_per_member),
            call.optional("offsets", offsets, "int32", self.experts_per_member + 1),
        )

    def _results(self, call: Call, results: Any) -> Array:
        return call.exactly("results", results, "bfloat16", self.capacity * self.hidden)

    def _combined(self, call: Call, weights: Any, out: Any) -> tuple[Array, Array]:
        if self._tokens is None:
            raise InvalidArgument(f"{call.name}: nothing has been dispatched. Dispatch first.")
        return (
            call.exactly("out", out, "bfloat16", self._tokens * self.hidden),
            call.exactly("weights", weights, "float32", self._tokens * self.top_k),
        )

    def dispatch(
        self,
        tokens: Any,
        experts: Any,
        rows: Any,
        counts: Any,
        *,
        scales: Any = None,
        offsets: Any = None,
        stream: Any = None,
    ) -> None:
        """Sends each token to its `top_k` experts. This member's arrive in `rows`, packed by expert."""
        call = self._call("dispatch", tokens, stream)
        sent, received = (
            self._sent(call, tokens, experts),
            self._received(call, rows, counts, scales, offsets),
        )
        pending = _native.dispatch(call.name, self._native, call.place, *sent, *received)
        self._tokens = sent[2]
        finish(pending)

    def combine(self, results: Any, weights: Any, out: Any, *, stream: Any = None) -> None:
        """Gives each token of the last dispatch the weighted sum of its experts' `results`."""
        call = self._call("combine", out, stream)
        sent, received = self._results(call, results), self._combined(call, weights, out)
        finish(_native.combine(call.name, self._native, call.place, sent, *received))

    def send_tokens(self, tokens: Any, experts: Any, *, stream: Any = None) -> None:
        """The first half of `dispatch`. It waits for no member."""
        call = self._call("send_tokens", tokens, stream)
        sent = self._sent(call, tokens, experts)
        pending = _native.dispatch(call.name, self._native, call.place, *sent, *_NO_ROWS)
        self._tokens = sent[2]
        finish(pending)

    def receive_tokens(
        self, rows: Any, counts: Any, *, scales: Any = None, offsets: Any = None, stream: Any = None
    ) -> None:
        call = self._call("receive_tokens", rows, stream)
        received = self._received(call, rows, counts, scales, offsets)
        finish(_native.dispatch(call.name, self._native, call.place, *_NO_TOKENS, *received))

    def send_results(self, results: Any, *, stream: Any = None) -> None:
        """The first half of `combine`. It waits for no member."""
        call = self._call("send_results", results, stream)
        finish(_native.combine(call.name, self._native, call.place, self._results(call, results), None, None))

    def receive_results(self, weights: Any, out: Any, *, stream: Any = None) -> None:
        call = self._call("receive_results", out, stream)
        finish(
            _native.combine(call.name, self._native, call.place, None, *self._combined(call, weights, out))
        )
