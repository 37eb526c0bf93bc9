"""heddle-perftest as a job, and the yardstick's scripts."""

import csv
import json
import re
import sys
import tempfile
import unittest
from xml.etree import ElementTree

from commands import BUILD, EMULATED, SOURCE, CommandTest, Word

PERFTEST = BUILD / "bin/heddle-perftest"


def job(pes: int, options: str) -> list[Word]:
    return [BUILD / "bin/heddle-run", "-n", str(pes), PERFTEST, *options.split()]


class PerftestTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"XDG_CACHE_HOME": str(self.folder), "UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}

    def rows_of(self, pes: int, options: str, **settings: str) -> list[dict[str, str]]:
        rows = list(csv.DictReader(self.output_of(*job(pes, f"{options} --csv"), **settings).splitlines()))
        self.assertEqual({row["check"] for row in rows}, {"ok"})
        return rows

    def test_every_call_at_every_scope(self) -> None:
        rows = self.rows_of(3, "-c all -s all -b 20 -e 20 -n 4 --changing --root 2 --json out.json")
        # Grids have no one-sided calls, and streams and graphs have four of the six.
        self.assertEqual(len({(row["operation"], row["scope"]) for row in rows}), 13 * 6 - 6 - 2 * 2)
        records = json.loads((self.folder / "out.json").read_text())
        self.assertEqual([record["bytes"] for record in records], [int(row["bytes"]) for row in rows])
        for record in records:
            self.assertEqual(record["emulated"], EMULATED)
            self.assertLessEqual(record["median_us"], record["p99_us"])
            self.assertGreater(record["mean_us"], 0)

    def test_the_fused_operations_on_whole_tokens(self) -> None:
        rows = self.rows_of(3, "-c all_reduce_norm,dispatch,combine --hidden 128 -b 256 -e 1000 -f 3 -n 2")
        self.assertEqual(
            {(row["operation"], row["scope"], row["bytes"], row["hidden"]) for row in rows},
            {
                (operation, scope, size, "128")
                for operation in ("all_reduce_norm", "dispatch", "combine")
                for scope in ("stream", "graph")
                for size in ("256", "768")
            },
        )

    def test_the_table_names_the_device_and_its_limits(self) -> None:
        output = self.output_of(*job(2, "-c allreduce -b 1k -e 4KiB -f 4"))
        self.assertRegex(output, r"^# 2 PEs on \w")
        self.assertEqual("Emulated" in output, EMULATED)
        self.assertRegex(output, r"flag round trip [\d.]+ us, copy to a peer [\d.]+ GB/s")
        self.assertEqual(
            re.findall(r"^reduce +block +float +sum +(\d+) .* ok$", output, re.M), ["1024", "4096"]
        )

    def test_the_algorithm_that_was_asked_for_runs(self) -> None:
        rows = self.rows_of(4, "-c reduce -b 1K -e 1K -n 2 --route peer --algorithm all")
        ran = [(row["route"], row["algorithm"]) for row in rows]
        # Only a stream call pulls.
        self.assertEqual(ran, [("peer", name) for name in ("one_shot", "two_shot", "direct", "direct")])

    def test_every_type_and_operator_on_a_stream(self) -> None:
        rows = self.rows_of(3, "-c reduce -s stream -d all -o all -b 72 -e 72 -n 1")
        self.assertEqual(len(rows), 8 * 7 + 4 * 4)

    def test_other_kernels_are_compiled_once(self) -> None:
        command = job(2, "-c reduce -s warp -d e4m3 -o max -b 70 -e 70 -n 2")
        for compilations in (1, 0):
            output, errors = self.ends_with(0, *command)
            self.assertRegex(output, r"\nreduce +warp +e4m3 +max +70 .* ok\n")
            self.assertEqual(errors.count("compiling the kernels for warp-e4m3-max"), compilations)

    def test_tuning_prints_settings_that_heddle_takes(self) -> None:
        output = self.output_of(*job(2, "--tune -e 1K -f 64 -n 1"))
        settings = dict(re.findall(r"^export (\w+)=(\S+)$", output, re.M))
        self.assertEqual(len(settings), len(output.splitlines()))
        self.assertLessEqual(
            {f"HEDDLE_{n}_LIMIT" for n in ("MAILBOX", "ONE_SHOT", "TWO_SHOT", "PULL")}, set(settings)
        )
        in_effect = self.output_of(BUILD / "bin/heddle-info", "--settings", **settings)
        for name, value in settings.items():
            self.assertIn(f"{name}={value}", in_effect)

    def test_a_bad_option_is_named_once(self) -> None:
        self.assertEqual(self.refusal_of(*job(2, "--root 2")).count("--root is 2, but there are 2 PEs"), 1)
        self.assertIn("no-such/a.csv", self.refusal_of(PERFTEST, "--csv", "no-such/a.csv", status=1))

    @unittest.skipUnless(EMULATED, "needs the emulator's machines")
    def test_a_route_that_the_machine_lacks_is_an_error(self) -> None:
        errors = self.refusal_of(*job(2, "-c sync --route multimem"), status=1, HEDDLE_EMULATE="pcie")
        self.assertIn("multimem", errors)


class ValidationTest(CommandTest):
    cache: "tempfile.TemporaryDirectory[str]"

    @classmethod
    def setUpClass(cls) -> None:
        cls.cache = tempfile.TemporaryDirectory(prefix="heddle-test-")  # the kernels take long to compile
        cls.addClassCleanup(cls.cache.cleanup)

    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"XDG_CACHE_HOME": self.cache.name, "UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}

    def test_it_runs_every_route_and_reports_on_the_machine(self) -> None:
        machine = {"HEDDLE_EMULATE": "nvl72"} if EMULATED else {}
        output = self.output_of(*job(2, "--validate"), HEDDLE_MAX_BLOCKS="100", **machine)
        routes = ("auto", "peer", "multimem", "fabric", "bulk") if EMULATED else ("auto", "peer")
        for route in routes:
            self.assertIn(f"Route {route}: passed.", output)
        self.assertRegex(output, r"\n# Heddle [\d.]+, built with CUDA [\d.]+, on a driver for CUDA [\d.]+\n")
        self.assertIn("\n# HEDDLE_MAX_BLOCKS=100\n", output)
        self.assertNotIn("HEDDLE_FLAG_BITS", output)
        for pe in (0, 1):
            self.assertRegex(output, rf"\n +{pe} +2 from 0 +2 from 0 .*, sm_\d+")
        self.assertRegex(output, r"\noperation +scope +bytes +" + " +".join(routes) + " .*auto/best\n")
        self.assertRegex(output, r"\nreduce +graph +1024( +[\d.]+\*?){2,} +[a-z]+ +[\d.]+\n")

    @unittest.skipUnless(EMULATED, "needs the emulator's machines")
    def test_it_says_why_a_route_is_missing(self) -> None:
        settings = {"HEDDLE_EMULATE": "pcie", "HEDDLE_DOMAINS": "2,1", "HEDDLE_TIMEOUT": "60"}
        output = self.output_of(*job(3, "--validate -n 1"), **settings)
        self.assertRegex(output, r"\n +2 +3 from 0 +1 from 2 ")
        self.assertRegex(output, r"offers to PEs 0-2\n(.*\n)*  multicast +no: .*NVSwitch")
        self.assertRegex(output, r"Route multimem: skipped.*\n#   Init said: .*HEDDLE_ROUTE=multimem cannot")
        self.assertIn("Route peer: skipped, since the job spans several NVLink domains.", output)
        self.assertIn("Route network: passed.", output)


class YardstickTest(CommandTest):
    def write_times(self, name: str, microseconds: float) -> None:
        rows = [(scope, "reduce", size) for scope in ("warp", "block", "stream") for size in (16, 1024)]
        rows += [("stream", op, 64 << 20) for op in ("alltoall", "local_copy")]
        (self.folder / name).write_text("".join(f"{s},{op},8,{n},{microseconds},ok\n" for s, op, n in rows))

    def test_compare_and_plot(self) -> None:
        self.write_times("ours.csv", 2)
        self.write_times("theirs.csv", 7)
        scripts = SOURCE / "perftest/yardstick"
        output, _ = self.ends_with(1, sys.executable, scripts / "compare.py", "ours.csv", "theirs.csv")
        self.assertIn("holds  device rows, geometric mean speed-up: 3.50", output)
        self.assertIn("MISSED warp and block collectives to 1 KiB, likewise: 3.50", output)
        self.assertIn("holds  64 MiB on a stream over the floor, geometric mean: 1.00", output)

        title = "<H100> & more"
        self.output_of(
            sys.executable, scripts / "plot.py", "ours.csv", "theirs.csv", "-o", "a.svg", "--title", title
        )
        svg = ElementTree.parse(self.folder / "a.svg")
        self.assertIn(title, [text.text for text in svg.iterfind(".//{*}text")])
        self.assertEqual(len(svg.findall(".//{*}circle")), 8)

    def race(self, status: int, *words: str) -> tuple[str, str]:
        return self.ends_with(status, sys.executable, "-B", SOURCE / "perftest/yardstick/race.py", *words)

    def test_the_race_holds_each_row_against_its_fastest_peer(self) -> None:
        times = {"heddle": 2, "heddle-held": 1, "nccl-ll": 3, "torch-one-shot": 2.4, "bare-pull": 1.8}
        tables = ["graph,allreduce,bf16", "block,allreduce,float"]
        rows = [f"{name},{table},8,16, {us},ok\r\n" for name, us in times.items() for table in tables]
        (self.folder / "race.csv").write_text(
            "\ufeffheddle,graph,allreduce,bf16,8,16,9,ok\n\n" + "".join(rows)
        )
        output, _ = self.race(1, "score", ".")
        self.assertIn("holds  kernel, to 1 KiB, lone calls: 1.50x", output)
        self.assertIn("MISSED graph, to 4 KiB: 1.20x", output)
        self.assertIn("holds  graph, all-reduce beside bare protocols: 0.90x", output)
        self.assertIn("MISSED eager: no rows", output)
        self.assertRegex(self.race(0, "score", ".", "--show", "graph")[0], r"nccl-ll +3\.00")

        self.race(0, "plot", ".", "--title", "<A> & B")
        svg = ElementTree.parse(self.folder / "race.svg")
        self.assertIn("<A> & B", [text.text for text in svg.iterfind(".//{*}text")])
        self.assertEqual(len(svg.findall(".//{*}circle")), 6)

    def test_the_race_holds_the_torch_backend_to_its_worst_row(self) -> None:
        rows = ["heddle,host,allreduce,bf16,2,16,2", "nccl,host,allreduce,bf16,2,16,3"]
        rows += [f"heddle,decode,step,bf16,{pes},16,{us}" for pes, us in ((2, 1), (4, 5))]
        rows += [f"nccl,decode,step,bf16,{pes},16,4" for pes in (2, 4)]
        (self.folder / "race.csv").write_text("".join(f"{row},ok\n" for row in rows))
        output, _ = self.race(1, "score", ".")
        self.assertIn("holds  torch.distributed, all_reduce on the host, the worst row: 1.50x", output)
        self.assertIn("MISSED torch.distributed, decode, the worst row: 0.80x", output)

    def test_the_race_names_what_it_cannot_use(self) -> None:
        self.assertIn("there is no program", self.race(2, "run", ".")[1])
        self.assertIn("--nccl", self.race(2, "build", ".", "--only", "nccl")[1])
        self.assertIn("libnccl.so.2", self.race(2, "run", ".", "--only", "backends", "--nccl", ".")[1])
        for line, message in (
            ("heddle,graph,allreduce,bf16,8,16,2,WRONG", "race.csv:1: heddle gave a wrong result"),
            ("heddle,graph,allreduce,bf16,8,16,0,ok", "0 is no time"),
            ("block,reduce,8,16,2,ok", "expected library,mode"),
        ):
            (self.folder / "race.csv").write_text(line)
            self.assertIn(message, self.race(2, "score", ".")[1])


if __name__ == "__main__":
    unittest.main()
