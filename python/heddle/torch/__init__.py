"""Importing this registers the `torch.distributed` backend "heddle", and the fused operations' custom ops."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist

from .. import _heap
from ._group import HeddleGroup, team_of
from ._ops import ExpertExchange, all_reduce_norm, all_reduce_norm_fp8

__all__ = [
    "ExpertExchange",
    "all_reduce_norm",
    "all_reduce_norm_fp8",
    "empty",
    "register",
    "team_of",
    "zeros",
]


def register() -> None:
    if not hasattr(dist.Backend, "HEDDLE"):
        dist.Backend.register_backend(
            "heddle", HeddleGroup.create, extended_api=True, devices=["cuda", "cpu"]
        )


def empty(shape: Any, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """`heddle.empty`, as a tensor. Collective over all PEs."""
    return torch.from_dlpack(_heap.empty(shape, dtype))


def zeros(shape: Any, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """`heddle.zeros`, as a tensor. Collective over all PEs."""
    return torch.from_dlpack(_heap.zeros(shape, dtype))


register()
