"""Data that tells the PEs apart, and the way into and out of a symmetric array on any machine."""

import heddle
import ml_dtypes  # noqa: F401  It teaches NumPy the narrow floats' names.
import numpy as np
from pes import SEED


def data(pe, size, dtype="float32", salt=0):
    """Small integers, so that every type holds their sums exactly."""
    return np.random.default_rng([SEED, pe, salt]).integers(1, 4, size).astype(dtype)


def everyones(size, dtype="float32", salt=0, pes=None):
    return np.stack([data(pe, size, dtype, salt) for pe in pes or range(heddle.n_pes())])


def symmetric(values):
    array = heddle.empty(values.shape, values.dtype)
    heddle.put(values, array, heddle.my_pe())
    heddle.barrier()
    return array


def read(array):
    if isinstance(array, np.ndarray):
        return array
    values = np.empty(array.shape, array.dtype)
    heddle.get(array, values, heddle.my_pe())
    return values


def check(array, expected):
    values = read(array)
    np.testing.assert_array_equal(
        values.astype("complex128").ravel(), np.asarray(expected).astype("complex128").ravel()
    )


def neighbours():
    me, size = heddle.my_pe(), heddle.n_pes()
    return (me - 1) % size, (me + 1) % size
