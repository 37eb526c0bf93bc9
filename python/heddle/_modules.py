"""Device code that was loaded at run time. It holds a copy of the job's state, which each init writes."""

from . import _job, _native
from ._arguments import integer

_known: set[int] = set()


def init_module(module: int) -> None:
    """Lets the kernels of a CUmodule call Heddle, in this job and later ones. It may come before `init`."""
    module = integer("heddle.init_module", "module", module, 1, 2**64 - 1)
    if _job.running is not None:
        _native.init_module(module)
    _known.add(module)


def finalize_module(module: int) -> None:
    """Before such a module is unloaded."""
    _known.discard(module)


def attach_all() -> None:
    for module in list(_known):
        _native.init_module(module)


def detach_all() -> None:
    """So that a kernel which is launched too late says so."""
    for module in list(_known):
        _native.clear_module(module)
