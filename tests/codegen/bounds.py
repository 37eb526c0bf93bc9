"""Every bound on registers and code size that these tests hold."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bound:
    """Where the code misses the `goal`, the tests hold it to `for_now`. Lower that as the code improves."""

    goal: int
    for_now: int | None = None


@dataclass(frozen=True)
class Registers:
    """Of a kernel with work of its own, for sm_90."""

    whole: Bound
    relocatable: Bound  # with -rdc=true


WAIT = Registers(whole=Bound(40), relocatable=Bound(32))
WORD = Registers(whole=Bound(40), relocatable=Bound(32))
STORE = Registers(whole=Bound(40, for_now=46), relocatable=Bound(32, for_now=40))
TRANSFER = Registers(whole=Bound(40, for_now=48), relocatable=Bound(32))
NAMED_TRANSFER = Registers(whole=Bound(40, for_now=48), relocatable=Bound(32, for_now=48))
BARRIER = Registers(whole=Bound(40, for_now=46), relocatable=Bound(32, for_now=40))
COLLECTIVE = Registers(whole=Bound(64), relocatable=Bound(64))
HELD_COLLECTIVE = Registers(whole=Bound(64, for_now=72), relocatable=Bound(64))
HEAVY_COLLECTIVE = Registers(whole=Bound(64, for_now=72), relocatable=Bound(64, for_now=72))
FP8_SUM = Registers(whole=Bound(64, for_now=72), relocatable=Bound(64, for_now=80))
TILE_TRANSFER = Registers(whole=Bound(40, for_now=64), relocatable=Bound(32, for_now=48))
TILE_COLLECTIVE = Registers(whole=Bound(64, for_now=80), relocatable=Bound(64))
ONE_SHOT_INSTRUCTIONS = Bound(1000)

# Above CUDA's default, a launch makes the driver resize the local memory of the whole GPU.
STREAM_KERNEL_STACK_BYTES = Bound(1024)

# Of a kernel that only makes the call. With 64 it launches 1,024 threads without launch bounds.
BARE_BARRIER = Bound(32, for_now=42)
BARE_COLLECTIVE = Bound(64, for_now=72)
BARE_BLOCK_OF_FLOATS = Bound(64)
BARE_STAGED = Bound(64, for_now=116)
BARE_FABRIC = Bound(64, for_now=106)

# Of a kernel that makes the call in a loop, under __launch_bounds__(512).
LOOPED_BARRIER = Bound(32, for_now=44)
LOOPED_COLLECTIVE = Bound(64)
LOOPED_SPILLED_BYTES = Bound(0, for_now=300)
