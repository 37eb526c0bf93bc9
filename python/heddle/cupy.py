"""Heddle's device API in CuPy's run-time compiled kernels."""

from collections.abc import Sequence
from typing import Any

import cupy

from ._modules import init_module
from ._paths import get_include

# Every init writes to these, so they must stay loaded.
_modules: list[Any] = []


def raw_module(
    code: str, *, options: Sequence[str] = (), name_expressions: Sequence[str] | None = None
) -> Any:
    """A compiled `cupy.RawModule`, whose code may include <heddle/device.cuh> or <nvshmem.h>."""
    names_standard = any(option.lstrip("-").startswith("std") for option in options)
    options = (*([] if names_standard else ["-std=c++17"]), f"-I{get_include()}", *options)
    module = cupy.RawModule(code=code, options=options, name_expressions=name_expressions)
    loaded = module.module
    init_module(loaded.ptr)
    _modules.append(loaded)
    return module
