"""Where the package keeps the library."""

from pathlib import Path

from . import _native


def get_prefix() -> str:
    """The folder with bin, include and lib: for CMAKE_PREFIX_PATH or NVSHMEM_HOME."""
    return str(Path(_native.__file__).parent)


def get_include() -> str:
    """The folder of the C++ and CUDA headers."""
    return str(Path(get_prefix(), "include"))
