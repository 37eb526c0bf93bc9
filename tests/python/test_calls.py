"""The calls on streams, against NumPy."""

import random
import threading
import time

import heddle
import numpy as np
import pytest
from arrays import check, data, everyones, neighbours, read, symmetric
from pes import FULL, SEED, on_pes, raises

PES = 3
NUMBERS = [name for name in heddle._native.ITEMSIZES if name != "bool"]
REFERENCES = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@on_pes
def test_every_type_and_operator():
    for dtype in NUMBERS:
        is_integer, is_complex = "int" in dtype, "complex" in dtype
        wide = "int64" if is_integer else "complex128" if is_complex else "float64"
        for op, reference in {**REFERENCES, **(BITWISE if is_integer else {})}.items():
            if is_complex and op in ("min", "max"):
                continue
            xs = everyones(37, wide) + (1j * everyones(37, salt=1) if is_complex else 0)
            x = xs[heddle.my_pe()].astype(dtype)
            heddle.all_reduce(x, op=op)
            check(x, reference.reduce(xs).astype(dtype))


@on_pes
def test_average_factor_and_bool():
    me, size = heddle.my_pe(), heddle.n_pes()
    x, out = data(me, 10), np.zeros(10, "float32")
    heddle.all_reduce(x, out, op="avg")
    np.testing.assert_allclose(out, everyones(10).mean(0), rtol=1e-6)
    heddle.all_reduce(x, out, factor=me + 0.5)
    check(out, (np.arange(size) + 0.5) @ everyones(10))
    for op, expected in (("sum", [1, 1, 0]), ("prod", [1, 0, 0]), ("max", [1, 1, 0])):
        flags = np.array([True, me == 1, False])
        heddle.all_reduce(flags, op=op)
        check(flags.view("uint8"), expected)


@on_pes
def test_random_collectives_on_any_memory():
    me, size = heddle.my_pe(), heddle.n_pes()
    dice = random.Random(SEED)
    for salt in range(150 if FULL else 30):
        count, root = dice.choice([0, 1, 5, 1021, 40_000]), dice.randrange(size)
        dtype = dice.choice(["int8", "bfloat16", "float32", "int64"])
        xs = everyones(count * size, dtype, salt)
        total, block = xs.astype("float64").sum(0), slice(me * count, (me + 1) * count)
        call, expected, options = dice.choice(
            [
                (heddle.all_reduce, total, {}),
                (heddle.reduce, total if me == root else 0 * total, {"root": root}),
                (heddle.reduce_scatter, total[block], {}),
                (heddle.broadcast, xs[root], {"root": root}),
                (heddle.all_gather, xs, {}),
                (heddle.all_to_all, xs[:, block], {}),
            ]
        )
        x, out = (
            dice.choice([symmetric, np.copy])(values) for values in (xs[me], np.zeros(expected.size, dtype))
        )
        call(x, out, channel=dice.choice([0, 3]), max_blocks=dice.choice([2, 128]), **options)
        check(out, expected)
        check(x, xs[me])


@on_pes
def test_a_block_of_the_other_side_in_place():
    me, size = heddle.my_pe(), heddle.n_pes()
    whole = np.zeros((size, 7), "float32")
    whole[me] = data(me, 7)
    heddle.all_gather(whole[me], whole)
    check(whole, everyones(7))
    heddle.reduce_scatter(whole, whole[me])
    check(whole[me], size * data(me, 7))


@on_pes
def test_uneven_and_strided_all_to_all():
    me, size = heddle.my_pe(), heddle.n_pes()
    counts = np.array([(me + 2 * to) % 3 for to in range(size)], "int32")
    out, received = np.full(2 * size + 1, -1, "int16"), np.zeros(size, "int32")
    heddle.all_to_all_v(
        np.repeat(np.arange(size) + 10 * me, counts).astype("int16"), out, counts, received_counts=received
    )
    check(received, [(pe + 2 * me) % 3 for pe in range(size)])
    arrived = np.repeat(10 * np.arange(size) + me, received)
    check(out, [*arrived, *[-1] * (out.size - arrived.size)])

    out = np.zeros(3 * size, "float32")
    heddle.all_to_all_strided(data(me, 2 * size), out, count=1, x_stride=2, out_stride=3)
    check(out.reshape(size, 3), [[x[2 * me], 0, 0] for x in everyones(2 * size)])


@on_pes
def test_messages():
    me, (left, right) = heddle.my_pe(), neighbours()
    out = np.zeros(300_000, "float32")
    heddle.send_receive(data(me, out.size), right, out, left)
    check(out, data(left, out.size))
    if me == 0:
        heddle.send(data(0, out.size, salt=1), 1)
    if me == 1:
        heddle.receive(out, 0)
        check(out, data(0, out.size, salt=1))


@on_pes
def test_puts_gets_and_signals():
    me, size, (left, right) = heddle.my_pe(), heddle.n_pes(), neighbours()
    inbox, signals = heddle.zeros(1000), heddle.zeros(3, "uint64")
    heddle.put_signal(data(me, 1000), inbox, right, signals, 2**63 + 5, index=1)
    heddle.wait_signal(signals, 2**63, index=1)
    check(inbox, data(left, 1000))
    heddle.send_signal(0, signals, 2, index=2, add=True)
    heddle.quiet()
    heddle.sync()
    assert read(signals).tolist() == [0, 2**63 + 5, 2 * size if me == 0 else 0]
    out = np.zeros(1000, "float32")
    heddle.get(inbox, out, right)
    check(out, data(me, 1000))
    heddle.barrier()


@on_pes
def test_teams():
    me, size = heddle.my_pe(), heddle.n_pes()
    assert (heddle.world().rank, heddle.world().size, heddle.node_team().size) == (me, size, size)
    assert heddle.shared_team().pes == tuple(range(size))
    team = heddle.world().split(size - 1, -(size - 1), 2)
    assert (team is None) == (me not in (0, size - 1))
    if team is not None:
        assert team.pes == (size - 1, 0)
        x = data(me, 9)
        heddle.broadcast(x, root=0, team=team)
        check(x, data(size - 1, 9))
        team.destroy()

    identity = np.array([heddle.team_id()], "uint64")
    heddle.broadcast(identity, root=0)
    if me < 2:
        joined = heddle.join_team(identity[0], rank=1 - me, size=2)
        x = data(me, 9)
        heddle.all_reduce(x, team=joined)
        check(x, everyones(9, pes=[0, 1]).sum(0))
        if me == 0:
            with raises(heddle.InvalidArgument, "has been destroyed"):
                heddle.barrier(team=team)
        joined.destroy()


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@on_pes
def test_any_array_that_speaks_dlpack():
    x, out = data(heddle.my_pe(), 12), np.zeros(12, "float32")
    x.flags.writeable = False
    heddle.all_reduce(OnlyDlpack(x), OnlyDlpack(out))
    check(out, everyones(12).sum(0))
    with raises(heddle.InvalidArgument, "read-only"):
        heddle.all_reduce(OnlyDlpack(x))
    with raises(heddle.InvalidArgument, "not contiguous"):
        heddle.all_reduce(OnlyDlpack(out[::2]))


@on_pes
def test_a_bad_argument_raises_and_the_job_goes_on():
    size = heddle.n_pes()
    x, signals = np.ones(4 * size, "float32"), heddle.zeros(2, "uint64")
    halfway = x[1 : 2 * size + 1].view("complex64")
    for call, words in [
        (lambda: heddle.all_reduce([1.0]), ["heddle.all_reduce", "x is a list"]),
        (lambda: heddle.all_reduce(x[::2]), ["not contiguous"]),
        (lambda: heddle.all_reduce(x.astype(">f4")), ["byte order"]),
        (lambda: heddle.all_to_all_strided(halfway, np.zeros(size, "complex64"), count=1), ["aligned"]),
        (lambda: heddle.all_reduce(x.astype("S4")), ["x holds"]),
        (lambda: heddle.all_reduce(np.frombuffer(bytes(8), "float32")), ["read-only"]),
        (lambda: heddle.all_reduce(x, x[1:]), ["out has", f"should have {x.size}"]),
        (lambda: heddle.all_reduce(x, x.view("int32")), ["out holds int32"]),
        (lambda: heddle.all_reduce(x, op="mean"), ["'mean'", "avg"]),
        (lambda: heddle.all_reduce(x, op="xor"), ["take integers"]),
        (lambda: heddle.all_reduce(x, op="max", factor=2), ["factor"]),
        (lambda: heddle.all_reduce(x[1:], x[:-1]), ["overlap"]),
        (lambda: heddle.all_reduce(x, team=0), ["team is 0"]),
        (lambda: heddle.all_reduce(x, stream="main"), ["stream is 'main'"]),
        (lambda: heddle.all_reduce(x, channel=128), ["channel is 128", "to 127"]),
        (lambda: heddle.all_gather(x, x), ["out has"]),
        (lambda: heddle.all_to_all(x[1:], x[1:].copy()), ["multiple of the"]),
        (lambda: heddle.all_to_all_strided(x, x.copy(), count=4, x_stride=2), ["x has", "needs"]),
        (lambda: heddle.all_to_all_v(x, x.copy(), x[:size]), ["send_counts holds float32"]),
        (lambda: heddle.broadcast(x, root=size), [f"root is {size}"]),
        (lambda: heddle.broadcast(x, root=0.0), ["Pass an integer"]),
        (lambda: heddle.send(x, -1), ["to is -1"]),
        (lambda: heddle.put(x, x.copy(), neighbours()[1]), ["outside the symmetric heap"]),
        (lambda: heddle.send_signal(0, signals, 1), ["index="]),
        (lambda: heddle.send_signal(0, signals, 1, index=2), ["index is 2"]),
        (lambda: heddle.send_signal(0, signals, -1, index=0), ["value is -1"]),
        (lambda: heddle.wait_signal(x, 1), ["signal holds float32"]),
        (lambda: heddle.world().destroy(), ["predefined"]),
        (lambda: heddle.world().split(0, 1, size + 1), ["heddle.Team.split"]),
    ]:
        with raises(heddle.InvalidArgument, *words):
            call()
    heddle.all_reduce(x)
    check(x, np.full(x.size, size))


@pytest.mark.parametrize("waits_in", ["a kernel", "the host"])
@on_pes
def test_other_threads_run_during_a_wait(waits_in):
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.01):
            ticks.append(1)

    thread = threading.Thread(target=tick)
    thread.start()
    if heddle.my_pe() == 0:
        time.sleep(1)
    heddle.all_reduce(np.ones(1)) if waits_in == "a kernel" else heddle.empty(1)
    done.set()
    thread.join()
    assert len(ticks) > 10
