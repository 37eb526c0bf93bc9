"""What the tests of heddle.torch share."""

import heddle
import heddle.torch
import torch
import torch.distributed as dist
from pes import SEED

DEVICE = "cpu" if heddle.EMULATED else "cuda"


def join(rank, size, folder):
    dist.init_process_group("heddle", init_method=f"file://{folder}/store", rank=rank, world_size=size)


def data(rank, *shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(1000 * SEED + rank)
    return torch.randint(1, 9, shape, generator=generator).to(DEVICE, dtype)


def everyones(*shape, ranks=None):
    return torch.stack([data(rank, *shape) for rank in ranks or range(dist.get_world_size())])


def zeros(*shape):
    return torch.zeros(shape, device=DEVICE)


def check(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)
