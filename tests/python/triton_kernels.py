import heddle.triton as ht
import triton
import triton.language as tl


@triton.jit
def neighbour(step):
    return (ht.my_pe() + step + ht.n_pes()) % ht.n_pes()


@ht.jit
def ring_and_sum(x, inbox, signal, total, round, COUNT: tl.constexpr):
    """Passes `x` on, doubles what arrives, and sums that."""
    ht.put_signal(x, inbox, COUNT, neighbour(1), signal, round)
    ht.wait_signal(signal, round)
    at = tl.arange(0, COUNT)
    tl.store(inbox + at, 2 * tl.load(inbox + at))
    ht.all_reduce(inbox, total, COUNT)
    ht.barrier()


@ht.jit
def every_other_call(x, out, signal, team, count):
    channel = tl.program_id(0)
    pe = ht.team_pe(team, (ht.team_rank(team) + 1) % ht.team_size(team))
    tl.device_assert(count > 0)
    tl.store(ht.peer_pointer(out, pe), tl.extra.cuda.libdevice.erf(tl.load(x).to(tl.float32)))
    ht.put(x, out, count, pe)
    ht.fence()
    ht.get(x, out, count, pe)
    ht.quiet()
    ht.send_signal(pe, signal, 1, add=True)
    ht.sync(team, channel)
    ht.broadcast(x, out, count, 0, team=team, channel=channel)
    ht.all_gather(x, out, count, team, channel)
    ht.all_to_all(x, out, count, team, channel)
    ht.reduce_scatter(x, out, count, team=team, channel=channel)


@ht.jit
def reduction(x, out, OP: tl.constexpr):
    ht.all_reduce(x, out, 8, OP)


@ht.jit
def store_a_pe(x):
    tl.store(x, ht.team_pe(7, 9))


@ht.jit
def block_of_pes(x):
    ht.put(x, x, 1, tl.arange(0, 4))


@ht.jit
def only_libdevice(x):
    tl.store(x, tl.extra.cuda.libdevice.erf(tl.load(x)))


@ht.jit
def multiply_and_send(a, b, tile, signal, steps):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        total = tl.dot(tl.load(a + at + step * 4096), tl.load(b + at + step * 4096), total)
    tl.store(tile + at, total)
    ht.put_signal(tile, tile, 4096, neighbour(1), signal, 1)
    ht.all_reduce(tile, tile, 4096)
