"""Reads from a kernel's PTX the order of its fences, syncs and strong accesses, along its branches."""

import re
from functools import cache

from toolchain import Module

# An instruction's name in a trace, by the start of its opcode. The first match counts.
EVENTS = {
    "fence.release.sys": "release",
    "fence.acquire.sys": "acquire",
    "fence.acq_rel.sys": "acq_rel",
    "fence.acq_rel.gpu": "gpu_fence",
    "fence.acquire.gpu": "gpu_acquire",
    "fence.sc.sys": "sc",
    "fence.proxy.alias": "alias",
    "fence.proxy.async": "async",
    "fence.": "other_fence",
    "membar.": "other_fence",
    "bar.": "sync",
    "barrier.": "sync",
    "st.relaxed.sys": "store",
    "ld.relaxed.sys": "load",
    "atom.": "atomic",
    "red.": "atomic",
    "multimem.red.relaxed.sys.global.add.u64": "count",
    "multimem.st.relaxed": "store",
    "multimem.ld_reduce": "",
    "multimem.": "write",
    "st.param": "",
    "st.local": "",
    "st.": "write",
    "call": "call",
}

Trace = tuple[str, ...]


def statements_of(body: str) -> list[str]:
    """Labels keep their colon."""
    code = body[body.index("{") : body.rindex("}")]
    pieces = re.split(r";|(\$\w+:)", re.sub(r"[{}]", " ", code))
    return [" ".join(piece.split()) for piece in pieces if piece and piece.strip()]


def traces(module: Module, kernel: str) -> set[str]:
    """For each event in the kernel, the path through it that has the most events; repeats are dropped.

    Only paths count on which nothing fails, no loop repeats and each wait ends at its first poll. The longest
    is that of a thread which takes part in everything: it cannot show that a thread skips a fence."""
    statements = statements_of(module.bodies[kernel])
    labels = {text[:-1]: at for at, text in enumerate(statements) if text.endswith(":")}
    never_return = {name for name, body in module.bodies.items() if not re.search(r"\bret;", body)}
    end = len(statements)
    events: list[Trace] = []
    successors: list[list[int]] = []
    for at, text in enumerate(statements):
        guarded = text.startswith("@")
        opcode, *operands = re.split(r"[ ,()]+", text)[guarded:]
        name = next((name for start, name in EVENTS.items() if opcode.startswith(start)), "")
        events.append((name,) if name else ())
        following = [at + 1]
        if opcode.startswith("bra"):
            following = [labels[operands[0]]] + following * guarded
        elif opcode == "ret":
            following = [end] + following * guarded
        elif opcode.startswith("brx"):
            raise NotImplementedError(f"{kernel} has a jump table")
        # Only a failed poll reads the cycle counter.
        elif opcode in ("trap", "exit") or "%clock" in operands or never_return.intersection(operands):
            following *= guarded
        successors.append(following)

    order, forward = without_back_edges([*successors, []])
    after: dict[int, Trace] = {end: ()}
    for at in order:
        if rests := [after[to] for to in forward[at] if to in after]:
            after[at] = events[at] + max(rests, key=weight)
    before: dict[int, Trace] = {0: ()}
    for at in reversed(order):
        for to in forward[at]:
            before[to] = max(before.get(to, ()), before[at] + events[at], key=weight)
    paths = {before[at] + after[at] for at in after if at != end and events[at]}
    return {" ".join(without_repeats(path)) for path in paths}


@cache
def without_repeats(trace: Trace) -> Trace:
    return tuple(event for at, event in enumerate(trace) if trace[at - 1 : at] != (event,))


def weight(trace: Trace) -> tuple[int, int]:
    """Plain writes only break ties, or an unrolled copy would outweigh a fence."""
    return sum(event != "write" for event in without_repeats(trace)), len(without_repeats(trace))


def without_back_edges(successors: list[list[int]]) -> tuple[list[int], dict[int, list[int]]]:
    """The nodes that node 0 reaches, each after its successors, and their edges that close no loop."""
    order: list[int] = []
    forward: dict[int, list[int]] = {0: []}
    path = {0: iter(successors[0])}
    while path:
        at = next(reversed(path))
        to = next(path[at], None)
        if to is None:
            order.append(path.popitem()[0])
        elif to not in path:
            forward[at].append(to)
            if to not in forward:
                forward[to], path[to] = [], iter(successors[to])
    return order, forward
