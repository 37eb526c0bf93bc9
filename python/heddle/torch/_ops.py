"""The fused operations as custom ops, so that torch.compile keeps them in its graph. They have no gradient.

The compiler may hand an op copies of its tensors, so no op counts on an address.
"""

from __future__ import annotations

import itertools
import weakref
from typing import Any

import torch
from torch import Tensor

from .. import _fused, _teams
from .._errors import InvalidArgument

_exchanges: weakref.WeakValueDictionary[int, ExpertExchange] = weakref.WeakValueDictionary()
_exchange_numbers = itertools.count()


def _handle_of(team: _teams.Team | None) -> int:
    return 0 if team is None else team.handle


def _fresh(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.empty_like(x, dtype=dtype, memory_format=torch.contiguous_format)


def _norm(
    x: Tensor, weight: Tensor, residual: Tensor | None, epsilon: float, team: int, **outputs: Any
) -> None:
    kept = None if residual is None else residual.contiguous()
    members = _teams.from_handle("heddle.torch.all_reduce_norm", team)
    _fused.all_reduce_norm(
        x.contiguous(), weight.contiguous(), residual=kept, epsilon=epsilon, team=members, **outputs
    )
    if residual is not None and kept is not residual:
        residual.copy_(kept)


def _norm_output(x: Tensor, *_: Any) -> Tensor:
    return _fresh(x)


def _norm_fp8_outputs(x: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return _fresh(x, torch.float8_e4m3fn), x.new_empty(x.shape[:-1], dtype=torch.float32)


@torch.library.custom_op("heddle::all_reduce_norm", mutates_args=("residual",))
def _all_reduce_norm(x: Tensor, weight: Tensor, residual: Tensor | None, epsilon: float, team: int) -> Tensor:
    out = _norm_output(x)
    _norm(x, weight, residual, epsilon, team, out=out)
    return out


@torch.library.custom_op("heddle::all_reduce_norm_fp8", mutates_args=("residual",))
def _all_reduce_norm_fp8(
    x: Tensor, weight: Tensor, residual: Tensor | None, epsilon: float, team: int
) -> tuple[Tensor, Tensor]:
    quantized, scales = _norm_fp8_outputs(x)
    _norm(x, weight, residual, epsilon, team, quantized=quantized, scales=scales)
    return quantized, scales


_all_reduce_norm.register_fake(_norm_output)
_all_reduce_norm_fp8.register_fake(_norm_fp8_outputs)


def all_reduce_norm(
    x: Tensor,
    weight: Tensor,
    residual: Tensor | None = None,
    *,
    epsilon: float = 1e-6,
    team: _teams.Team | None = None,
) -> Tensor:
    """Sums the members' rows, adds that to `residual` in place, and gives the RMSNorm."""
    return _all_reduce_norm(x, weight, residual, epsilon, _handle_of(team))


def all_reduce_norm_fp8(
    x: Tensor,
    weight: Tensor,
    residual: Tensor | None = None,
    *,
    epsilon: float = 1e-6,
    team: _teams.Team | None = None,
) -> tuple[Tensor, Tensor]:
    """The same as e4m3, and a scale for each row."""
    quantized, scales = _all_reduce_norm_fp8(x, weight, residual, epsilon, _handle_of(team))
    return quantized, scales


def _exchange(number: int) -> _fused.ExpertExchange:
    if (found := _exchanges.get(number)) is None:
        raise InvalidArgument(
            "heddle.torch: the ExpertExchange is gone. Keep it as long as code compiled for it."
        )
    return found.exchange


def _dispatch_outputs(
    tokens: Tensor, experts: Tensor, order: Tensor, number: int, capacity: int, own_experts: int, fp8: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shapes come from the arguments alone, since compiled code may serve another exchange."""
    hidden = tokens.shape[-1]
    return (
        tokens.new_empty((capacity, hidden), dtype=torch.float8_e4m3fn if fp8 else torch.bfloat16),
        tokens.new_empty((capacity, hidden // _fused.SCALED_ELEMENTS if fp8 else 0), dtype=torch.float32),
        tokens.new_empty((own_experts,), dtype=torch.int32),
        tokens.new_empty((own_experts + 1,), dtype=torch.int32),
    )


def _combine_output(results: Tensor, weights: Tensor, order: Tensor, number: int) -> Tensor:
    return results.new_empty((*weights.shape[:-1], results.shape[-1]))


# Both are said to write `order`, so that the compiler neither drops nor reorders the calls on an exchange.
@torch.library.custom_op("heddle::dispatch", mutates_args=("order",))
def _dispatch(
    tokens: Tensor, experts: Tensor, order: Tensor, number: int, capacity: int, own_experts: int, fp8: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    rows, scales, counts, offsets = _dispatch_outputs(
        tokens, experts, order, number, capacity, own_experts, fp8
    )
    _exchange(number).dispatch(
        tokens.contiguous(),
        experts.contiguous(),
        rows,
        counts,
        scales=scales if fp8 else None,
        offsets=offsets,
    )
    return rows, scales, counts, offsets


@torch.library.custom_op("heddle::combine", mutates_args=("order",))
def _combine(results: Tensor, weights: Tensor, order: Tensor, number: int) -> Tensor:
    out = _combine_output(results, weights, order, number)
    _exchange(number).combine(results.contiguous(), weights.contiguous(), out)
    return out


_dispatch.register_fake(_dispatch_outputs)
_combine.register_fake(_combine_output)


class ExpertExchange:
    """`heddle.ExpertExchange`, with the same arguments, and calls that give new tensors."""

    def __init__(self, **shape: Any) -> None:
        self.exchange = _fused.ExpertExchange(**shape)
        self._number = next(_exchange_numbers)
        self._order = torch.zeros(1, device=torch.from_dlpack(self.exchange.results).device)
        _exchanges[self._number] = self

    def dispatch(self, tokens: Tensor, experts: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Gives `capacity` rows, their scales (with no columns unless fp8), and the counts and offsets."""
        shape = (self.exchange.capacity, self.exchange.experts_per_member, self.exchange.fp8)
        rows, scales, counts, offsets = _dispatch(
            tokens, experts.to(torch.int32), self._order, self._number, *shape
        )
        return rows, scales, counts, offsets

    def combine(self, results: Tensor, weights: Tensor) -> Tensor:
        """Gives a row for each token of the last dispatch. `weights` has a row of `top_k` for each."""
        return _combine(results, weights.to(torch.float32), self._order, self._number)
