"""The calls of torch.distributed, on ordinary tensors."""

import random

import heddle
import pytest
from pes import SEED, needs_gpu, on_pes, raises

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
import torch.distributed._functional_collectives as functional  # noqa: E402
from torch.distributed import ReduceOp  # noqa: E402
from torch_job import DEVICE, check, data, everyones, join, zeros  # noqa: E402, F401

PES = 3


def place():
    return dist.get_rank(), dist.get_world_size()


@on_pes
def test_reductions():
    me, size = place()
    xs = everyones(5)
    for op, expected in [
        (ReduceOp.SUM, xs.sum(0)),
        (ReduceOp.PRODUCT, xs.prod(0)),
        (ReduceOp.MIN, xs.amin(0)),
        (ReduceOp.MAX, xs.amax(0)),
        (ReduceOp.AVG, xs.mean(0)),
        (dist._make_nccl_premul_sum(0.25), xs.sum(0) / 4),
    ]:
        x = data(me, 5)
        dist.all_reduce(x, op)
        torch.testing.assert_close(x, expected)
    bits = torch.tensor([1 << me, 1], device=DEVICE)
    dist.all_reduce(bits, ReduceOp.BXOR)
    assert bits.tolist() == [(1 << size) - 1, size % 2]
    x = data(me, 5)
    dist.group.WORLD.allreduce(x, op=ReduceOp.MAX).wait()
    dist.group.WORLD.broadcast(x.add_(me), 1).wait()
    check(x, xs.amax(0) + 1)
    x = data(me, 5)
    dist.reduce(x, dst=1)
    check(x, xs.sum(0) if me == 1 else xs[me])


@on_pes
def test_any_layout_type_and_device():
    me, size = place()
    x = data(me, 4, 6)
    dist.all_reduce(x[:, ::2])
    check(x[:, ::2], everyones(4, 6).sum(0)[:, ::2])
    check(x[:, 1::2], data(me, 4, 6)[:, 1::2])
    weight = torch.nn.Parameter(data(me, 4, 6).t())
    dist.broadcast(weight, src=size - 1)
    check(weight.data, data(size - 1, 4, 6).t())
    for x in (
        data(me, 3, dtype=torch.bfloat16),
        data(me, 3, dtype=torch.complex64),
        data(me, 3).cpu(),
        data(me, 0),
    ):
        expected = everyones(*x.shape).sum(0).to(x)
        dist.all_reduce(x)
        check(x, expected)
    on_heap = heddle.torch.zeros((2, 3), torch.bfloat16)
    dist.all_reduce(on_heap.add_(1))
    assert (on_heap == size).all() and on_heap.device.type == DEVICE


@pytest.mark.filterwarnings("ignore::FutureWarning")
@on_pes
def test_gathers_and_scatters():
    me, size = place()
    out = zeros(size, 2)
    dist.all_gather_into_tensor(out, data(me, 1, 2))
    check(out, everyones(2))
    out = zeros(2)
    dist.reduce_scatter_tensor(out, data(me, 2 * size))
    check(out, everyones(size, 2).sum(0)[me])
    for lengths in ([3] * size, range(size)):
        outs = [zeros(length) for length in lengths]
        dist.all_gather(outs, data(me, lengths[me]))
        check(outs, [data(rank, length) for rank, length in enumerate(lengths)])
        xs, out = [data(me, length) + length for length in lengths], zeros(lengths[me])
        dist.reduce_scatter(out, xs)
        check(out, (everyones(lengths[me]) + lengths[me]).sum(0))
        check(xs, [data(me, length) + length for length in lengths])

    outs = list(zeros(size, 4)) if me == 1 else None
    dist.gather(data(me, 4), outs, dst=1)
    out = zeros(4)
    dist.scatter(out, outs and [2 * x for x in outs], src=1)
    check(out, 2 * data(me, 4))
    if hasattr(dist, "gather_single"):
        out = zeros(size, 4) if me == 0 else None
        dist.gather_single(data(me, 4), out, dst=0)
        assert me != 0 or torch.equal(out, everyones(4))


@on_pes
def test_all_to_all():
    me, size = place()
    out = zeros(size, 2)
    dist.all_to_all_single(out, data(me, size, 2))
    check(out, everyones(size, 2)[:, me])

    def block(sender, receiver):
        return data(sender * size + receiver, (sender + 2 * receiver) % 3, 2)

    xs, expected = [block(me, rank) for rank in range(size)], [block(rank, me) for rank in range(size)]
    outs = [torch.zeros_like(x) for x in expected]
    dist.all_to_all(outs, xs)
    check(outs, expected)
    out = torch.zeros_like(torch.cat(expected))
    dist.all_to_all_single(out, torch.cat(xs), list(map(len, expected)), list(map(len, xs)))
    check(out, torch.cat(expected))


@on_pes
def test_random_long_batches_go_in_turns_on_one_stream():
    me, size = place()
    choices = random.Random(SEED)
    for _ in range(4):
        # Every rank has a long batch, and some messages are too long for a send to end by itself.
        pairs = [(rank, (rank + 1) % size) for rank in range(size) for _ in range(3)]
        pairs += [(choices.randrange(size), choices.randrange(size)) for _ in range(3 * size)]
        messages = [(*pair, choices.choice([1, 700, 1 << 20])) for pair in choices.sample(pairs, len(pairs))]
        ops, outs, expected = [], [], []
        for number, (sender, receiver, length) in enumerate(messages):
            if sender == me:
                ops.append(dist.P2POp(dist.isend, data(number, length, 2)[:, 0], receiver))
            if receiver == me:
                outs.append(zeros(length))
                expected.append(data(number, length, 2)[:, 0])
                ops.append(dist.P2POp(dist.irecv, outs[-1], sender))
        works = dist.batch_isend_irecv(ops)
        assert len(works) == len(ops) and len(set(map(id, works))) == 1
        works[-1].wait()
        check(outs, expected)


@on_pes
def test_messages_in_any_order():
    me, size = place()
    others = [rank for rank in range(size) if rank != me]
    # Each is too long for a send to end before its receive runs, and all ranks send first.
    length = 3 << 20
    outs = [zeros(length) for _ in others]
    ops = [dist.P2POp(dist.isend, data(me, length) + rank, rank) for rank in others]
    ops += [dist.P2POp(dist.irecv, out, rank) for out, rank in zip(outs, others, strict=True)]
    for work in dist.batch_isend_irecv(ops):
        work.wait()
    check(outs, [data(rank, length) + me for rank in others])

    out = zeros(3)
    work = dist.irecv(out, src=0) if me == 1 else None
    assert work is None or not work.is_completed()
    dist.barrier()
    if me == 0:
        dist.send(data(0, 3), dst=1)
    if me == 1:
        work.wait()
        check(out, data(0, 3))


@on_pes
def test_objects():
    me, size = place()
    gathered = [None] * size
    dist.all_gather_object(gathered, {"rank": "x" * me})
    assert gathered == [{"rank": "x" * rank} for rank in range(size)]
    objects = [me, str(me)]
    dist.broadcast_object_list(objects, src=1)
    assert objects == [1, "1"]
    gathered = [None] * size if me == 0 else None
    dist.gather_object(-me, gathered, dst=0)
    dist.scatter_object_list(objects, gathered, src=0)
    assert objects[0] == -me
    if me < 2:
        (dist.send_object_list if me == 0 else dist.recv_object_list)(objects, 1 - me)
        assert objects[0] == 0


@on_pes
def test_futures_and_coalescing():
    me, _ = place()
    x, y = data(me, 3), data(me, 4)
    future = dist.all_reduce(x, async_op=True).get_future().then(lambda done: done.value()[0] + 1)
    check(future.wait(), everyones(3).sum(0) + 1)
    x = data(me, 3)
    with dist._coalescing_manager(device=x.device, async_ops=True) as block:
        dist.all_reduce(x)
        dist.all_reduce(y)
    block.wait()
    check([x, y], [everyones(3).sum(0), everyones(4).sum(0)])


@on_pes
def test_groups_come_and_go():
    me, size = place()
    for ranks in ([0, size - 1], [1], list(range(size)), [0, size - 1]):
        group = dist.new_group(ranks)
        if me in ranks:
            x = data(me, 3)
            dist.all_reduce(x, group=group)
            check(x, everyones(3, ranks=ranks).sum(0))
            team = heddle.torch.team_of(group)
            assert (team.pes, dist.get_backend(group)) == (tuple(ranks), "heddle")
            dist.destroy_process_group(group)
            with raises(heddle.InvalidArgument, "destroyed"):
                heddle.barrier(team=team)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@on_pes
def test_functional_collectives(backend):
    me, size = place()

    def step(x):
        world = dist.group.WORLD
        gathered = functional.all_gather_tensor(functional.all_reduce(x + 1, "sum", world) * x, 0, world)
        swapped = functional.all_to_all_single(gathered * x.sum(), None, None, world)
        return (
            functional.broadcast(functional.reduce_scatter_tensor(swapped, "max", 0, world) + 0, 1, world) + 0
        )

    xs = everyones(2)
    expected = ((xs + 1).sum(0) * xs).amax(0) * xs[1].sum()
    check(
        (step if backend == "eager" else torch.compile(step, backend=backend, fullgraph=True))(xs[me]),
        expected,
    )


@on_pes
def test_what_is_unsupported_raises_by_name():
    me, size = place()
    x = zeros(4 * size)
    with raises(heddle.Unsupported, "receive from any rank"):
        dist.recv(x)
    with raises(heddle.Unsupported, "sparse_coo"):
        dist.all_reduce(x.to_sparse())
    with raises(heddle.InvalidArgument, "split sizes"):
        dist.all_to_all_single(x, x.clone(), [1] * size, [4] * size)
    with raises(heddle.InvalidArgument, "one for each"):
        dist.all_gather([x], x)
    with raises(heddle.InvalidArgument, "conjugated", "clone"):
        heddle.all_reduce(torch.ones(4, dtype=torch.complex64).conj())
    with raises(heddle.InvalidArgument, "meta"):
        heddle.all_reduce(x.to("meta"))
    dist.barrier()


@needs_gpu
@on_pes
def test_streams_and_graphs():
    me, size = place()
    x = zeros(1 << 16)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        dist.all_reduce(x.add_(1), async_op=True).wait()
        assert (x == size).all()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x + me
        dist.all_reduce(y)
        dist.all_reduce(y, async_op=True).wait()
    for value in range(3):
        x.fill_(value)
        graph.replay()
        assert (y == size * (size * value + size * (size - 1) // 2)).all()
