"""Each call that must release or acquire has its own fence, in the right place; the mailbox has none.

The emulator never lets a load see an old value, so only these tests notice a missing acquire."""

import re
from typing import ClassVar

from flow import traces
from toolchain import CodegenTest, Module, kernel, main, translate

HEADERS = ("device.cuh", "nvshmem/counted_signals.cuh", "nvshmem/ordering.cuh")
PREAMBLE = [*(f"#include <heddle/{header}>" for header in HEADERS), "using namespace heddle;"]
# With few routes all is inline, and without checks the only accesses left are the protocol's.
OPTIONS = ("-DHEDDLE_FILE_ROUTES=peer", "-DHEDDLE_CHECKS=0")

BUFFERS = "(float*)a, (const float*)b, n"
SIGNAL = "Signal::set((uint64_t*)a, 1)"
OPEN = "Channel c(Block{}, team);"
WATCH = "Watch((int*)a, n, Compare::ge, team)"
TILES = "Tile((float*)a, team, (int)n, n), Tile((float*)b, team, (int)n, n)"
MAPPED = "Routes<route::mapped>{}"

# Pieces of traces; flow.py names the events.
SCRUB = "alias store acq_rel sync "
FLAGS = "store load acquire sync"
MEET = f"release {FLAGS}"
MEET_BY_SWITCH = "alias release count write load acquire sync"
MEET_BLOCKS = "gpu_fence atomic (load )?gpu_acquire sync"  # the last to come need not poll
MOVE = "write sync"
CLOSE = "write sync"


def lone(kind: str, options: str, group: str = "Block") -> str:
    root = ", team >> 10" if kind in ("broadcast", "reduce_to_root") else ""
    op = ", Sum{}" if kind.startswith("reduce") else ""
    return f"{kind}({group}{{}}, team, {BUFFERS}{root}{op}, {options});"


# Each kernel's body, and a pattern for each of its traces.
Cases = dict[str, list[str]]

BARRIERS: Cases = {
    "sync(Block{}, team);": [f"sync {FLAGS} {CLOSE}"],
    "barrier(Block{}, team);": [f"sync {MEET} {CLOSE}"],
    "barrier(Warp{}, team);": [f"sync {MEET} {CLOSE}"],
    "barrier(Thread{}, team);": ["(alias store acq_rel )?release store load acquire write"],
    "barrier(Grid{}, team);": [f"sync {MEET_BLOCKS} {MEET} {CLOSE} {MEET_BLOCKS}"],
    f"barrier(Block{{}}, team, {MAPPED});": [f"sync {MEET} {CLOSE}", f"sync {MEET_BY_SWITCH} {CLOSE}"],
    f"sync(Block{{}}, team, {MAPPED});": [
        f"sync {FLAGS} {CLOSE}",
        f"sync count write load acquire sync {CLOSE}",
    ],
    f"{OPEN} c.barrier();": [f"sync {MEET} {CLOSE}"],
    f"{OPEN} c.arrive(MemoryOrder::relaxed); c.wait();": [f"sync {FLAGS} {CLOSE}"],
    f"{OPEN} c.arrive(); c.wait(MemoryOrder::relaxed);": [f"sync release store load sync {CLOSE}"],
    f"{OPEN} c.arrive(); (void)c.wait_for(n);": [
        f"sync release store load acquire store sync load sync store sync {CLOSE}"
    ],
    # The kernel's own stores show where each call synchronises.
    f"{OPEN} *(int*)a = 1; c.arrive(); *(int*)a = 2; c.wait();": [
        f"sync write sync release store write load acquire sync {CLOSE}"
    ],
}

PUSH = [f"sync {MEET} {MOVE} {MEET} {CLOSE}"]
PULL = [f"sync {MEET} {MOVE} {FLAGS} {CLOSE}"]
# The root checks a buffer against the heap, and tells the others by a line where it lies.
ROOTED = [f"sync load (write )?sync store {MEET} load {MOVE} {MEET} {CLOSE}"]
NOTES = "load acquire write sync"
BETWEEN_BUFFERS: Cases = {
    lone("reduce", "Direct{}"): PUSH,
    lone("fcollect", "Direct{}"): PUSH,
    lone("alltoall", "Direct{}"): PUSH,
    "alltoalls(Block{}, team, (float*)a, (const float*)b, 2, 3, n);": PUSH,
    lone("broadcast", "Direct{}"): ROOTED,
    lone("reduce_to_root", "Direct{}"): ROOTED,
    lone("reducescatter", "Direct{}"): PULL,
    lone("reduce", "Pull{}"): PULL,
    lone("broadcast", "Pull{}"): PULL,
    f"fcollect_tile(Block{{}}, team, {TILES});": PUSH,
    f"reduce_tile_to_root(Block{{}}, team, {TILES}, 0);": PULL,
    # A trace takes every optional fence. A call takes one of the first two, or none if all blocks are short.
    "alltoallv(Block{}, team, (float*)a, n, (const float*)b, Splits<int>{(int*)b});": [
        f"sync store release {NOTES} release store {NOTES} {MOVE} {MEET} {CLOSE}",
        f"sync store {NOTES} release store {NOTES} {MOVE} {MEET} {CLOSE}",
        f"sync store release {NOTES} load {MOVE} {CLOSE}",
    ],
}

ONE_SIDED: Cases = {
    "fence();": ["release"],
    "quiet();": ["sc"],
    "nvshmem::fence(Block{});": ["sync release"],
    "nvshmem::quiet(Block{});": ["sync sc"],
    "nvshmem::await_count((uint64_t*)a, n);": ["load acquire"],
    f"put(Block{{}}, {BUFFERS}, team);": ["sync write sync"],
    f"get(Block{{}}, {BUFFERS}, team);": ["acquire sync write sync"],
    f"put_signal(Block{{}}, {BUFFERS}, {SIGNAL}, team);": ["sync write sync release store sync"],
    f"put_signal(Thread{{}}, {BUFFERS}, Signal::add((uint64_t*)a, 1), team);": ["write release atomic"],
    "put_strided(Block{}, (float*)a, (const float*)b, 2, 3, n, team);": ["sync (write|call) sync"],
    "get_strided(Block{}, (float*)a, (const float*)b, 2, 3, n, team);": ["acquire sync (write|call) sync"],
    f"put_tile(Block{{}}, {TILES}, team);": ["sync write sync"],
    f"get_tile(Block{{}}, {TILES}, team);": ["acquire sync write sync"],
    f"put_tile_to_all(Block{{}}, team, {TILES});": ["sync write sync"],
    f"send_signal({SIGNAL}, team);": ["store"],
    "put_value((int*)a, 1, team);": ["store"],
    "get_value((int*)a, team);": ["load"],
    "atomic_update<Update::add>((int*)a, 1, team);": ["atomic"],
    "fetch_signal((uint64_t*)a);": ["load acquire"],
    "wait_until((int*)a, Compare::ge, team);": ["load acquire"],
    "reached((int*)a, Compare::ge, team);": ["load acquire"],
    **{
        f"{WATCH}.{verb}_{which}();": ["load acquire"]
        for verb in ("wait", "test")
        for which in ("all", "any")
    },
    **{f"{WATCH}.{verb}_some((size_t*)b);": ["(load write )+acquire"] for verb in ("wait", "test")},
}

KINDS = ("broadcast", "fcollect", "alltoall", "reduce", "reducescatter")
NAMED_MAILBOX = [lone("reduce", "OneShot{}"), lone("broadcast", "TwoShot{}")]
DEFAULT_POLICY = [lone(kind, "Routes<route::all>{}") for kind in KINDS]
BY_LINES = f"sync store load sync {CLOSE}"
IN_REGISTERS: Cases = {
    f"{OPEN} *(int*)a = c.all_reduce(team);": [BY_LINES],
    f"{OPEN} *(int*)a = c.broadcast(team, 0);": [BY_LINES],
    f"{OPEN} auto r = c.round(); r.send(0, 0, team); r.receive<int>(1, 0);": [BY_LINES],
    # A round that carries nothing still hears from all.
    f"{OPEN} auto r = c.round(); *(int*)a = 1;": [f"sync store write load sync {CLOSE}"],
}

ON_A_CHANNEL = f"Channel c(Block{{}}, team, Routes<route::all>{{}}); *(int*)a = 1; reduce(c, {BUFFERS});"
FROM_A_ROOT = f"Channel c(Block{{}}, team, {MAPPED}); *(int*)a = c.broadcast(team, 0);"
OF_GRID = [
    f"*(int*)a = GridChannel(Grid{{}}, team).{call}(team);" for call in ("all_reduce", "all_reduce_blocks")
]
BY_ENGINE = "barrier(Block{}, team, Routes<route::bulk, Staging>{Staging{b, 8192}});"
BARRIER_BY_NETWORK = "barrier(Block{}, team, Routes<route::network>{});"
COUNTS_BY_NETWORK = (
    "alltoallv(Block{}, team, (float*)a, n, (const float*)b, Splits<int>{(int*)b}, Routes<route::network>{});"
)
BY_NETWORK = "put_value((int*)a, 1, team, Routes<route::network>{});"
SUM_BY_NETWORK = f"reduce(Block{{}}, team, {BUFFERS}, Sum{{}}, Routes<route::network>{{}});"
GET_BY_NETWORK = f"get(Warp{{}}, {BUFFERS}, team, Routes<route::network>{{}});"
SIGNAL_BY_NETWORK = f"put_signal(Block{{}}, {BUFFERS}, {SIGNAL}, team, Routes<route::network>{{}});"
QUIET = "quiet(Routes<route::network>{});"
AWAITS_PROXY = "load atomic load acquire"  # the atomic elects who refreshes the count
FROM_NETWORK = "*(int*)b = get_value((int*)a, team, Routes<route::network>{});"


class Fences(CodegenTest):
    module: ClassVar[Module]
    names: ClassVar[dict[str, str]]

    @classmethod
    def setUpClass(cls) -> None:
        bodies = [*BARRIERS, *BETWEEN_BUFFERS, *ONE_SIDED, *NAMED_MAILBOX, *DEFAULT_POLICY, *IN_REGISTERS]
        bodies += [OPEN, ON_A_CHANNEL, FROM_A_ROOT, BY_ENGINE, BY_NETWORK, FROM_NETWORK, BARRIER_BY_NETWORK]
        bodies += [COUNTS_BY_NETWORK, GET_BY_NETWORK, SUM_BY_NETWORK, SIGNAL_BY_NETWORK, QUIET, *OF_GRID]
        cls.names = {body: f"k{i}" for i, body in enumerate(bodies)}
        lines = PREAMBLE + [kernel(name, body) for body, name in cls.names.items()]
        cls.module = translate(lines, "sm_90", *OPTIONS)

    def traces_of(self, body: str) -> set[str]:
        return {trace.replace(SCRUB, "") for trace in traces(self.module, self.names[body])}

    def fences_of(self, body: str) -> set[str]:
        """The kernel's own, and so not those of the functions that report a failure."""
        return set(re.findall(r"\b(?:fence|membar)\.[\w.]+", self.module.bodies[self.names[body]]))

    def assert_traces(self, cases: Cases) -> None:
        """Every trace matches a pattern and every pattern a trace."""
        for body, patterns in cases.items():
            with self.subTest(body):
                found = self.traces_of(body)
                matched = {next((p for p in patterns if re.fullmatch(p, trace)), trace) for trace in found}
                self.assertEqual(matched, set(patterns))

    def test_barriers_release_before_their_flags_and_acquire_after_the_poll(self) -> None:
        self.assert_traces(BARRIERS)

    def test_moves_between_buffers_lie_between_two_meetings(self) -> None:
        self.assert_traces(BETWEEN_BUFFERS)

    def test_one_sided_calls(self) -> None:
        self.assert_traces(ONE_SIDED)

    def test_the_bulk_route_fences_its_proxy(self) -> None:
        wanted = f"sync async release store load acquire async sync {CLOSE}"
        self.assertIn(wanted, self.traces_of(BY_ENGINE))

    def test_a_word_goes_to_the_network_without_a_release(self) -> None:
        self.assertEqual(self.traces_of(BY_NETWORK), {"store", "atomic load acquire store"})

    def test_data_is_released_before_its_request_to_the_network(self) -> None:
        """Counted, since it lies in a loop. The second release gives the units up."""
        put_and_get = [body for name, body in self.module.bodies.items() if "carry_out" in name]
        self.assertEqual([body.count("fence.release.sys") for body in put_and_get], [2, 2])

    def test_a_short_put_is_released_before_the_request_that_it_shares_with_its_signal(self) -> None:
        """A trace goes on into the lone signal, since it does not know that the call skips that."""
        wanted = "sync atomic load acquire sync write sync release store sync"
        joined = [trace for trace in self.traces_of(SIGNAL_BY_NETWORK) if trace.startswith("sync atomic")]
        self.assertEqual({trace[: len(wanted)] for trace in joined}, {wanted})

    def test_a_shot_over_the_network_releases_before_its_flags_and_acquires_behind_them(self) -> None:
        sends = next(name for name in self.module.bodies if "send_and_await" in name)
        self.assertEqual(
            {re.sub(" .* ", " ", trace) for trace in traces(self.module, sends)}, {"release acquire"}
        )

    def test_a_member_releases_before_it_tells_a_proxy_of_its_arrival(self) -> None:
        arrivals = [trace for trace in self.traces_of(BARRIER_BY_NETWORK) if trace.count("atomic") > 1]
        wanted = "release atomic load acquire store"  # the load waits for room in the ring
        self.assertEqual({bool(re.search(wanted, trace)) for trace in arrivals}, {True})

    def test_an_answer_from_the_network_is_acquired_before_it_is_read(self) -> None:
        wanted = {"load write", "atomic load acquire store load acquire load release store write"}
        self.assertEqual(self.traces_of(FROM_NETWORK), wanted)

    def test_a_copy_of_the_proxys_count_passes_its_release_on(self) -> None:
        self.assertIn("fence.acq_rel.sys", self.module.opcodes(self.names[QUIET]))

    def test_a_barrier_waits_for_the_network_before_its_flags(self) -> None:
        self.assertIn(f"sync {AWAITS_PROXY} sync {MEET} {CLOSE}", self.traces_of(BARRIER_BY_NETWORK))

    def test_notes_that_are_put_come_before_the_sync_of_their_release(self) -> None:
        """A put to the network is a call, and the release starts by waiting for the proxy."""
        for trace in self.traces_of(COUNTS_BY_NETWORK):
            self.assertIn(f"call sync {AWAITS_PROXY}", trace)
            self.assertNotIn("call load", trace)

    def test_opening_a_channel_synchronises_before_and_after_its_loads(self) -> None:
        """Counted, since a trace drops repeats. The third is that of closing."""
        self.assertEqual(self.module.bodies[self.names[OPEN]].count("bar.sync"), 3)

    def test_a_grids_sum_of_blocks_synchronises_first_as_that_of_threads_does(self) -> None:
        of_threads, of_blocks = (self.module.bodies[self.names[body]].count("bar.sync") for body in OF_GRID)
        self.assertEqual(of_blocks, of_threads)

    def test_values_in_registers_need_no_fence(self) -> None:
        self.assert_traces(IN_REGISTERS)

    def test_a_value_from_a_root_comes_with_a_round_of_flags(self) -> None:
        """Only flags are added on the switch, and awaited by a whole warp."""
        wanted = {"multimem.red.relaxed.sys.global.add.u64", "vote.sync.all.pred"}
        self.assertLessEqual(wanted, self.module.opcodes(self.names[FROM_A_ROOT]))

    def test_a_collective_on_a_channel_synchronises_before_it_sends_and_at_its_end(self) -> None:
        self.assertIn(f"sync write sync store load write sync {CLOSE}", self.traces_of(ON_A_CHANNEL))
        for trace in self.traces_of(ON_A_CHANNEL):
            self.assertRegex(trace, f"^sync write sync ((store|release|alias) .* sync|call) {CLOSE}$")

    def test_the_mailbox_is_fenced_only_by_its_scrub(self) -> None:
        for body in NAMED_MAILBOX:
            with self.subTest(body):
                self.assertEqual(self.fences_of(body), {"fence.proxy.alias", "fence.acq_rel.sys"})
                self.assertTrue(any(SCRUB in trace for trace in traces(self.module, self.names[body])))

    def test_a_short_message_meets_no_fence_and_no_call(self) -> None:
        for body in DEFAULT_POLICY:
            with self.subTest(body):
                short = rf"sync (count write )?store load write sync {CLOSE}"
                self.assertTrue(any(re.fullmatch(short, trace) for trace in self.traces_of(body)))


if __name__ == "__main__":
    main()
