#!/usr/bin/env python3
"""Builds, runs, scores and plots Heddle beside its fastest peers, on this machine's GPUs.

The twins race it against NCCL, PyTorch and bare protocols, and the yardstick against NVSHMEM. Programs and
results are kept in FOLDER.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bars
import compare
import rows
import twin_rows
from chart import Panel, size_label, svg_of
from jobs import command_of, output_of
from twin_rows import TwinTimes

HERE = Path(__file__).resolve().parent
ENTRANTS = ["heddle", "nccl", "torch", "bare", "backends", "yardstick"]
# The arguments of each job of a twin: its label, and the modes if not all.
JOBS: dict[str, list[list[str]]] = {
    "heddle": [["heddle"]],
    "nccl": [["nccl"], ["nccl-wide", "graph", "mixed"]],
    "torch": [[]],
    "bare": [["bare", "graph", "mixed"]],
    "backends": [[]],
}
SCRIPTS = {"torch": HERE / "twins/pytorch.py", "backends": HERE / "twins/backends.py"}
PLOTTED = {
    "Heddle": ("heddle",),
    "NCCL": ("nccl", "nccl-wide", "nccl-ll", "nccl-lsa", "nccl-ll-held", "nccl-lsa-held"),
    "PyTorch": ("torch-one-shot", "torch-two-shot"),
}


def mpi_flags() -> list[str]:
    def shown(what: str) -> list[str]:
        return subprocess.check_output(["mpicc", f"--showme:{what}"], text=True).split()

    folders = [f"-I{path}" for path in shown("incdirs")] + [f"-L{path}" for path in shown("libdirs")]
    return ["-DOMPI_SKIP_MPICXX", *folders, "-lmpi"]


def builds_of(entrant: str, folder: Path, architecture: str, nccl: Path | None) -> list[list[str | Path]]:
    common = ["-O3", f"-arch={architecture}"]
    twin: list[str | Path] = [*common, HERE / f"twins/{entrant}.cu", "-o", folder / entrant]
    if entrant == "heddle":
        return [[command_of("heddle-cc"), "-rdc=true", *twin]]  # as every NVSHMEM program is built
    if entrant == "bare":
        return [["nvcc", "-std=c++20", *twin, *mpi_flags()]]
    if entrant == "nccl":
        if nccl is None or not (nccl / "include/nccl_device.h").is_file():
            raise ValueError(
                "give --nccl a folder with the include and lib of NCCL 2.32, or leave it out by --only"
            )
        library = (nccl / "lib").resolve()
        flags = ["-std=c++17", "--extended-lambda", "--expt-relaxed-constexpr", f"-I{nccl / 'include'}"]
        link = [f"-L{library}", "-l:libnccl.so.2", "-Xlinker", f"--disable-new-dtags,-rpath,{library}"]
        return [["nvcc", *flags, *twin, *link, *mpi_flags()]]
    if entrant == "yardstick":
        return [
            [command_of("heddle-cc"), *common, HERE / "yardstick.cu", "-o", folder / "yardstick-heddle"],
            [
                HERE / "build-against-nvshmem",
                HERE / "yardstick.cu",
                folder / "yardstick-nvshmem",
                architecture,
            ],
        ]
    return []


def build(given: argparse.Namespace) -> bool:
    commands = [line for one in given.only for line in builds_of(one, given.folder, given.arch, given.nccl)]
    given.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not any(list(pool.map(subprocess.call, commands)))


def programs_of(entrant: str, folder: Path) -> list[Path]:
    if entrant == "yardstick":
        return [folder / "yardstick-heddle", folder / "yardstick-nvshmem"]
    return [SCRIPTS.get(entrant, folder / entrant)]


def settings_of(entrant: str, nccl: Path | None) -> dict[str, str]:
    if entrant != "backends" or nccl is None:
        return {}
    library = nccl.resolve() / "lib/libnccl.so.2"
    if not library.is_file():
        raise ValueError(f"there is no {library}. Give --nccl a folder with NCCL's lib")
    return {"LD_PRELOAD": str(library)}  # in place of torch's own


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def run(given: argparse.Namespace) -> bool:
    programs = {entrant: programs_of(entrant, given.folder) for entrant in given.only}
    if missing := [path for paths in programs.values() for path in paths if not path.is_file()]:
        raise ValueError(f"there is no program {missing[0]}. Build it first, or leave it out by --only")
    given.folder.mkdir(parents=True, exist_ok=True)
    for pes in given.pes:
        for entrant, paths in programs.items():
            print(f"{entrant} on {pes} PEs", file=sys.stderr)
            if entrant == "yardstick":
                append(given.folder / "heddle.csv", rows.to_csv(compare.run_heddle(paths[0], pes)))
                append(given.folder / "nvshmem.csv", rows.to_csv(compare.run_nvshmem(paths[1], pes)))
            for words in JOBS.get(entrant, []):
                output = output_of(paths[0], pes, settings_of(entrant, given.nccl), *words)
                append(given.folder / "race.csv", twin_rows.rows_in(output))
    return True


def print_tables(times: TwinTimes, words: set[str]) -> None:
    tables = sorted({row[:4] for row in times if words <= set(map(str, row[:4]))})
    if not tables:
        raise ValueError(f"no table has all of the words {', '.join(sorted(words))}")
    for table in tables:
        shown = sorted(row for row in times if row[:4] == table)
        print(f"\n{' '.join(map(str, table)):30}" + "".join(f"{row.size:>9}" for row in shown))
        for library in sorted({library for row in shown for library in times[row]}):
            cells = (f"{times[row][library]:9.2f}" if library in times[row] else " " * 9 for row in shown)
            print(f"{library:30}" + "".join(cells))


def score(given: argparse.Namespace) -> bool:
    race, ours, theirs = (given.folder / f"{name}.csv" for name in ("race", "heddle", "nvshmem"))
    if given.show is not None:
        print_tables(twin_rows.read([race]), set(given.show))
        return True
    verdicts = []
    if race.exists() or not ours.exists():
        verdicts.append(bars.report(twin_rows.read([race])))
    if ours.exists():
        verdicts.append(compare.report(rows.parse(ours.read_text()), rows.parse(theirs.read_text())))
    return all(verdicts)


def panel_of(times: TwinTimes, mode: str, op: str, kind: str, pes: int) -> Panel:
    """Each series has its fastest variant at each size."""
    points = {}
    for row in sorted(row for row in times if row[:4] == (mode, op, kind, pes)):
        found = {name: [times[row][one] for one in own if one in times[row]] for name, own in PLOTTED.items()}
        points[size_label(row.size)] = {name: min(us) for name, us in found.items() if us}
    return Panel(f"{mode}: {op}", points)


def plot(given: argparse.Namespace) -> bool:
    times = twin_rows.read([given.folder / "race.csv"])
    ops = ["allreduce", "reducescatter", "allgather", "alltoall"]
    lines = [
        [panel_of(times, "graph", op, "bf16", given.pes) for op in [*ops, "broadcast"]],
        [panel_of(times, "block", op, "float", given.pes) for op in ops]
        + [panel_of(times, "warp", "allreduce", "float", given.pes)],
    ]
    svg = svg_of(lines, list(PLOTTED), given.pes, given.title)
    (given.folder / "race.svg").write_text(svg, encoding="utf-8")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for action, summary in (
        (build, "compile the programs"),
        (run, "run them in turn, and add their rows to the CSV files"),
        (score, "print the speed-ups; exits with 1 if one is below its bar"),
        (plot, "write race.svg"),
    ):
        parsers[action] = commands.add_parser(action.__name__, help=summary, description=summary)
        parsers[action].add_argument("folder", type=Path, metavar="FOLDER")
        parsers[action].set_defaults(action=action)
    for action in (build, run):
        parsers[action].add_argument("--only", nargs="+", choices=ENTRANTS, default=ENTRANTS)
        parsers[action].add_argument("--nccl", type=Path, help="the folder with NCCL's include and lib")
    parsers[build].add_argument("--arch", default="native", help="for nvcc, such as sm_90")
    parsers[run].add_argument("--pes", type=int, nargs="+", choices=[2, 4, 8], default=[2, 4, 8])
    parsers[score].add_argument(
        "--show",
        nargs="*",
        metavar="WORD",
        help="print instead the tables of these modes, operations, types or PEs",
    )
    parsers[plot].add_argument("--pes", type=int, default=8)
    parsers[plot].add_argument("--title", default="Heddle and its peers", help="a place to name the GPU")
    given = parser.parse_args()
    try:
        return 0 if given.action(given) else 1
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"race.py: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
