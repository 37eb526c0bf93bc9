"""The fused operations, against NumPy."""

import gc

import heddle
import numpy as np
import pytest
from arrays import check, data, everyones
from pes import SEED, on_pes, raises

PES = 3
HIDDEN, TOP_K, EXPERTS, TOKENS = 128, 2, 2, 5


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@on_pes
def test_norm(dtype):
    shape = (3, 200)
    x, residual, weight = data(heddle.my_pe(), shape, dtype), data(9, shape, dtype), data(8, 200, dtype)
    total = everyones(shape).sum(0) + data(9, shape)
    expected = total / np.sqrt((total**2).mean(1, keepdims=True) + 0.5) * data(8, 200)

    quantized, scales = np.zeros(shape, "float8_e4m3fn"), np.zeros(3, "float32")
    heddle.all_reduce_norm(
        x, weight, residual=residual.copy(), epsilon=0.5, quantized=quantized, scales=scales
    )
    np.testing.assert_allclose(quantized.astype("float32") * scales[:, None], expected, rtol=0.07)
    heddle.all_reduce_norm(x, weight, residual=residual, epsilon=0.5)
    check(residual, total)
    np.testing.assert_allclose(x.astype("float32"), expected, rtol=0.005)

    with raises(heddle.InvalidArgument, "rows of 100"):
        heddle.all_reduce_norm(x, weight[:100])
    with raises(heddle.InvalidArgument, "x holds float32"):
        heddle.all_reduce_norm(total, weight)
    with raises(heddle.InvalidArgument, "both of quantized and scales"):
        heddle.all_reduce_norm(x, weight, quantized=quantized)


def choices_of(pe):
    """PE 1 has no tokens, and one choice is dropped."""
    dice = np.random.default_rng([SEED, pe])
    chosen = np.array([dice.permutation(EXPERTS * heddle.n_pes())[:TOP_K] for _ in range(TOKENS)], "int32")
    chosen[0, 1] = -1
    return chosen[: 0 if pe == 1 else TOKENS]


@pytest.mark.parametrize(("fp8", "in_halves"), [(False, False), (True, True)])
@on_pes
def test_dispatch_and_combine(fp8, in_halves):
    me, size = heddle.my_pe(), heddle.n_pes()
    capacity = size * TOKENS * TOP_K
    shape = {
        "hidden": HIDDEN,
        "top_k": TOP_K,
        "experts_per_member": EXPERTS,
        "max_tokens": TOKENS,
        "capacity": capacity,
    }
    exchange = heddle.ExpertExchange(**shape, fp8=fp8)
    chosen = choices_of(me)
    tokens, weights = data(me, (len(chosen), HIDDEN), "bfloat16"), data(me, chosen.shape, salt=1)
    rows = np.zeros((capacity, HIDDEN), "float8_e4m3fn" if fp8 else "bfloat16")
    scales = np.zeros((capacity, 1), "float32") if fp8 else None
    counts, offsets, out = np.zeros(EXPERTS, "int32"), np.zeros(EXPERTS + 1, "int32"), np.zeros_like(tokens)
    with raises(heddle.InvalidArgument, "Dispatch first"):
        exchange.combine(exchange.results, weights, out)
    with raises(heddle.InvalidArgument, "rows has"):
        exchange.dispatch(tokens, chosen, rows[1:], counts, scales=scales)

    if in_halves:
        exchange.send_tokens(tokens, chosen)
        exchange.receive_tokens(rows, counts, scales=scales, offsets=offsets)
    else:
        exchange.dispatch(tokens, chosen, rows, counts, offsets=offsets)
    own = range(me * EXPERTS, (me + 1) * EXPERTS)
    wanted = [
        [
            row
            for pe in range(size)
            for row, its in zip(data(pe, (TOKENS, HIDDEN)), choices_of(pe), strict=False)
            if expert in its
        ]
        for expert in own
    ]
    check(counts, [len(of_expert) for of_expert in wanted])
    check(offsets, [0, *np.cumsum(counts)])
    results = np.round(rows.astype("float32") * (scales if fp8 else 1))
    check(results[: offsets[-1]], sum(wanted, []))

    # Expert e multiplies by e + 1.
    results[: offsets[-1]] *= np.repeat(np.array(own) + 1, counts)[:, None]
    if in_halves:
        heddle.put(results.astype("bfloat16"), exchange.results, me)
        exchange.send_results(exchange.results)
        exchange.receive_results(weights, out)
    else:
        exchange.combine(results.astype("bfloat16"), weights, out)
    check(out, (tokens.astype("float32") * (weights * (chosen + 1)).sum(1, keepdims=True)).astype("bfloat16"))

    heddle.collect()
    del exchange
    gc.collect()
    assert heddle.collect() > 0
    with raises(heddle.InvalidArgument, "hidden"):
        heddle.ExpertExchange(**{**shape, "hidden": 7})
