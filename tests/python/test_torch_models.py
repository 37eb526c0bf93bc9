"""A small transformer on several ranks, against the same in one process. And the custom ops, compiled."""

import copy
import tempfile

import heddle
import pytest
from pes import FULL, SEED, on_pes

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402
from torch_job import DEVICE, check, data, everyones, join  # noqa: E402, F401

PES = 4 if FULL else 2
WORDS, WIDTH, HEAD = 50, 64, 8
COMPILERS = ["eager", "aot_eager", *(["inductor"] if FULL else [])]


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.q, self.k, self.v, self.o = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x):
        normed = self.norm(x)
        heads = (part(normed).unflatten(-1, (-1, HEAD)).transpose(1, 2) for part in (self.q, self.k, self.v))
        x = x + self.o(
            nn.functional.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        )
        return x + self.down(self.up(self.mlp_norm(x)).relu())


def transformer():
    torch.manual_seed(SEED)
    return nn.Sequential(nn.Embedding(WORDS, WIDTH), Layer(), Layer(), nn.Linear(WIDTH, WORDS)).to(DEVICE)


def train(model, ranks):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for step in range(3):
        words = torch.cat([data(10 * step + rank, 2, 9, dtype=torch.int64) for rank in ranks])
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(words[:, :-1]).transpose(1, 2), words[:, 1:]).backward()
        optimizer.step()


def assert_trained_as_in_one_process(parameters):
    reference = transformer()
    train(reference, range(dist.get_world_size()))
    assert not torch.allclose(reference[3].weight, transformer()[3].weight, atol=1e-2)
    torch.testing.assert_close(list(parameters), list(reference.parameters()), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("find_unused", [False, True])
@on_pes
def test_ddp(find_unused):
    model = transformer()
    if dist.get_rank() != 0:
        nn.init.zeros_(model[0].weight)  # DDP starts from rank 0's
    model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=find_unused, bucket_cap_mb=0.05)
    train(model, [dist.get_rank()])
    assert_trained_as_in_one_process(model.parameters())


@pytest.mark.parametrize("replicas", [1, 2])
@on_pes
def test_fsdp2(replicas):
    from torch.distributed.fsdp import fully_shard

    size = dist.get_world_size()
    shape, names = ((size,), ("shard",)) if replicas == 1 else ((2, size // 2), ("replicate", "shard"))
    mesh = dist.init_device_mesh(DEVICE, shape, mesh_dim_names=names)
    model = transformer()
    for part in (model[1], model[2], model):
        fully_shard(part, mesh=mesh)
    train(model, [dist.get_rank()])
    assert_trained_as_in_one_process(parameter.full_tensor() for parameter in model.parameters())


@on_pes
def test_tensor_parallel_decode():
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    reference = transformer()
    model = copy.deepcopy(reference)
    mesh = dist.init_device_mesh(DEVICE, (dist.get_world_size(),))
    for layer in model[1:3]:
        plan = {name: ColwiseParallel() for name in ("q", "k", "v", "up")}
        parallelize_module(layer, mesh, {**plan, "o": RowwiseParallel(), "down": RowwiseParallel()})
    words = data(0, 2, 3, dtype=torch.int64)
    with torch.no_grad():
        for _ in range(4):
            scores = reference(words)
            torch.testing.assert_close(model(words), scores, rtol=1e-4, atol=1e-4)
            words = torch.cat([words, scores[:, -1:].argmax(-1)], 1)


@on_pes
def test_a_sharded_checkpoint():
    import torch.distributed.checkpoint as checkpoint
    from torch.distributed.fsdp import fully_shard

    model = fully_shard(transformer(), mesh=dist.init_device_mesh(DEVICE, (dist.get_world_size(),)))
    with tempfile.TemporaryDirectory() as own_folder:
        folder = [own_folder]
        dist.broadcast_object_list(folder)
        checkpoint.async_save(model.state_dict(), checkpoint_id=folder[0]).result()
        train(model, [0])
        checkpoint.load(model.state_dict(), checkpoint_id=folder[0])
        dist.barrier()
    check([parameter.full_tensor() for parameter in model.parameters()], list(transformer().parameters()))


def compiled(function, compiler):
    return function if compiler == "eager" else torch.compile(function, backend=compiler, fullgraph=True)


@pytest.mark.parametrize("compiler", COMPILERS)
@on_pes
def test_the_norm_op(compiler):
    team = heddle.torch.team_of(dist.group.WORLD)

    def step(x, weight, residual):
        quantized, scales = heddle.torch.all_reduce_norm_fp8(2 * x, weight)
        return heddle.torch.all_reduce_norm(2 * x, weight, residual, team=team), quantized.float() * scales[
            ..., None
        ]

    x, weight, residual = (
        data(*shape, dtype=torch.bfloat16) for shape in ((dist.get_rank(), 2, 3, 40), (8, 40), (9, 2, 3, 40))
    )
    total = 2 * everyones(2, 3, 40).sum(0)
    out, rounded = compiled(step, compiler)(x, weight, residual)
    check(residual.float(), total + data(9, 2, 3, 40))
    torch.testing.assert_close(out, nn.functional.rms_norm(residual.float(), [40], weight.float()).bfloat16())
    torch.testing.assert_close(
        rounded, nn.functional.rms_norm(total, [40], weight.float()), rtol=0.07, atol=0
    )


@pytest.mark.parametrize("compiler", COMPILERS)
@on_pes
def test_the_expert_ops(compiler):
    me, size = dist.get_rank(), dist.get_world_size()
    exchange = heddle.torch.ExpertExchange(
        hidden=16, top_k=2, experts_per_member=1, max_tokens=3, capacity=6 * size
    )

    def layer(tokens, experts, weights):
        rows, _, counts, _ = exchange.dispatch(tokens, experts)
        return exchange.combine(rows * (me + 1), weights), counts

    def step(tokens, experts, weights):
        # No tensor links the two, so only the ops themselves can keep the calls in order.
        return *layer(tokens, experts, weights), layer(tokens[:2], experts[:2], weights[:2])[0]

    tokens, weights = data(me, 3, 16, dtype=torch.bfloat16), data(me, 3, 2) % 3
    experts = torch.tensor([[0, size - 1], [size - 1, -1], [me, -1]], device=DEVICE)
    out, counts, fewer = compiled(step, compiler)(tokens, experts, weights)
    check(out, (tokens * (weights * (experts + 1)).sum(1, keepdim=True)).bfloat16())
    check(fewer, out[:2])
    assert counts.item() == 1 + {0: size, size - 1: 2 * size}.get(me, 0)


@on_pes
def test_the_ops_declare_what_they_write():
    x, weight, residual = (data(0, *shape, dtype=torch.bfloat16) for shape in ((3, 16), (16,), (3, 16)))
    for op in (torch.ops.heddle.all_reduce_norm, torch.ops.heddle.all_reduce_norm_fp8):
        (written,) = (argument.name for argument in op.default._schema.arguments if argument.is_write)
        assert written == "residual"
        torch.library.opcheck(op.default, (x, weight, residual, 1e-6, 0), test_utils="test_faketensor")

    capacity = 3 * dist.get_world_size()
    exchange = heddle.torch.ExpertExchange(
        hidden=16, top_k=1, experts_per_member=1, max_tokens=3, capacity=capacity
    )

    def with_an_unused_dispatch(tokens, experts):
        exchange.dispatch(tokens, experts)
        return exchange.combine(tokens.new_ones(capacity, 16), 2.0 + experts)

    check(
        compiled(with_an_unused_dispatch, "aot_eager")(x, x.new_zeros(3, 1, dtype=torch.int32)),
        torch.full_like(x, 2),
    )
