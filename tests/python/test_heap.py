"""Symmetric arrays, and how they are freed."""

import gc
import os

import heddle
import numpy as np
from arrays import check, data, neighbours, symmetric
from pes import needs_emulator, on_pes, raises

PES = 2
MIB = 1 << 20


def join(rank, size, folder):
    os.environ["HEDDLE_HEAP_LIMIT"] = "256MiB"
    heddle.init(store=FolderStore(folder), rank=rank, size=size)


class FolderStore:
    """The least that init needs of a store."""

    def __init__(self, folder):
        self.folder, self.counts = folder, {}

    def path(self, key):
        return os.path.join(self.folder, key.replace("/", "."))

    def add(self, key, amount):
        self.counts[key] = self.counts.get(key, 0) + amount
        return self.counts[key]

    def set(self, key, value):
        with open(self.path(key) + ".partial", "wb") as file:
            file.write(value)
        os.rename(file.name, self.path(key))

    def get(self, key):
        while not os.path.exists(self.path(key)):
            os.sched_yield()
        with open(self.path(key), "rb") as file:
            return file.read()


@on_pes
def test_shapes_and_types_as_people_write_them():
    for dtype, name in [
        ("bfloat16", "bfloat16"),
        (np.int16, "int16"),
        (np.dtype("u1"), "uint8"),
        (float, "float64"),
        (bool, "bool"),
    ]:
        x = heddle.zeros([2, np.int64(3)], dtype)
        assert (x.shape, x.dtype, x.nbytes) == ((2, 3), name, 6 * np.dtype(name).itemsize)
        check(x, np.zeros(6))
    assert (heddle.empty(5).shape, heddle.empty(()).size, heddle.empty((0, 4)).size) == ((5,), 1, 0)
    with raises(heddle.InvalidArgument, "'float'", "float32"):
        heddle.empty(1, "float")
    with raises(heddle.InvalidArgument, "is -1"):
        heddle.empty((4, -1))
    with raises(heddle.InvalidArgument, "PE 0 asks for 4 bytes, but PE 1 for 8 bytes"):
        heddle.empty(heddle.my_pe() + 1)
    for shape in (1 << 40, (1 << 40, 1 << 40)):
        with raises(heddle.OutOfMemory):
            heddle.empty(shape)


@on_pes
def test_a_peers_copy():
    right = neighbours()[1]
    x, out = symmetric(data(heddle.my_pe(), 6)), np.zeros(6, "float32")
    alone = heddle.world().split(heddle.my_pe(), 1, 1)
    heddle.all_gather(x.on(right), out, team=alone)
    check(out, data(right, 6))
    assert x.on(heddle.my_pe()).data_ptr() == x.data_ptr()
    alone.destroy()
    with raises(heddle.InvalidArgument, "pe is 99"):
        x.on(99)


@needs_emulator
@on_pes
def test_numpy_views_and_multicast():
    x = heddle.zeros((2, 3), "int32")
    view = np.from_dlpack(x)
    assert (view.shape, view.dtype, view.ctypes.data) == ((2, 3), "int32", x.data_ptr())
    np.asarray(x.on(neighbours()[1]))[1] = heddle.my_pe() + 1
    heddle.barrier()
    check(view[1], [neighbours()[0] + 1] * 3)
    assert x.multicast().data_ptr() not in (0, x.data_ptr())
    alone = heddle.world().split(heddle.my_pe(), 1, 1)
    assert x.multicast(alone) is None
    alone.destroy()


@on_pes
def test_an_array_is_freed_once_no_pe_has_it():
    gc.collect()
    heddle.collect()
    x = symmetric(data(0, 1000))
    # PE 0 keeps only a capsule of a view.
    kept = x.on(1).__dlpack__(max_version=(1, 0)) if heddle.my_pe() == 0 else None
    del x
    assert heddle.collect() == 0
    del kept
    assert heddle.collect() == 4000


@on_pes
def test_the_collector_may_run_on_one_pe_alone():
    gc.disable()
    for step in range(6):
        cycle = [heddle.empty(10)]
        cycle.append(cycle)
        del cycle
        if step % heddle.n_pes() == heddle.my_pe():
            gc.collect()
        x = np.ones(3, "float32")
        heddle.all_reduce(x)
        check(x, [heddle.n_pes()] * 3)
    gc.enable()


@on_pes
def test_a_loop_of_allocations_needs_no_collect():
    assert len({heddle.empty(40 * MIB, "uint8").data_ptr() for _ in range(12)}) <= 3
    heddle.collect()
    # Too little to be worth freeing, until the heap is full.
    kept = heddle.empty(160 * MIB, "uint8")
    heddle.empty(50 * MIB, "uint8")
    assert heddle.empty(60 * MIB, "uint8").data_ptr() != kept.data_ptr()
