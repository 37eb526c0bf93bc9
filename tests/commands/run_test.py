"""heddle-run, under the real mpirun, on a machine whose GPUs and MPS daemon are scripts."""

import os
import shutil
import signal
import unittest
from pathlib import Path

from commands import BUILD, CommandTest

SHOW_MPS = 'echo "${CUDA_MPS_ACTIVE_THREAD_PERCENTAGE:-all} ${CUDA_MPS_PIPE_DIRECTORY:-none}"'


def is_alive(process: str) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


class RunTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        prefix = self.folder / "a prefix"
        shutil.copytree(BUILD / "lib/heddle", prefix / "lib/heddle", ignore=shutil.ignore_patterns("*.so"))
        with (prefix / "lib/heddle/config.sh").open("a") as config:
            config.write("emulator=0\n")
        self.write_script("a prefix/bin/heddle-info", 'test -n "$PLAN" && echo "$PLAN"')
        self.command = Path(shutil.copy(BUILD / "bin/heddle-run", prefix / "bin"))
        self.log = self.folder / "mps.log"
        self.log.touch()
        self.write_script("tools/nvidia-smi", 'seq -f "GPU %g: Mock" 0 $((GPUS - 1))')
        self.write_script(
            "tools/nvidia-cuda-mps-control",
            f"""if [ "$1" = -d ]; then
                  [ -z "$BROKEN_MPS" ] || exit 1
                  echo start >>{self.log}; echo "$CUDA_VISIBLE_DEVICES" >"$CUDA_MPS_PIPE_DIRECTORY/control"
                else
                  read -r word rest; [ "$word" != quit ] || echo quit >>{self.log}
                fi""",
        )
        self.environment = {k: v for k, v in self.environment.items() if not k.startswith("CUDA_")}
        self.environment |= {"PATH": f"{self.folder}/tools:{os.environ['PATH']}", "GPUS": "1"}

    def lines_of(self, pes: int, script: str, *options: str, **settings: str) -> list[str]:
        output = self.output_of(self.command, "-n", str(pes), *options, "sh", "-c", script, **settings)
        return sorted(output.splitlines())

    def test_arguments_reach_the_program_as_typed(self) -> None:
        words = ["-n", "two words", "$(touch x)", "*", "", "--help"]
        self.write_script("show", 'printf "<%s>" "$A" "$@"')
        output = self.output_of(self.command, "--np=1", "-x", "A=b c", "show", *words)
        self.assertEqual(output, "".join(f"<{word}>" for word in ["b c", *words]))

    def test_options_in_the_spelling_of_nvshmrun(self) -> None:
        options = ["-ppn", "2", "--hosts", "localhost", "-genv", "A", "-ppn"]
        self.assertEqual(self.lines_of(2, 'echo "A is $A"', *options), ["A is -ppn"] * 2)
        hydra = self.write_script("hydra", 'echo "HYDRA: $*"')
        shown = self.output_of(self.command, "--mpirun", hydra, "-n", "2", *options, "true")
        self.assertIn(" ".join(options), shown)

    def test_bad_command_lines_are_named(self) -> None:
        for words, message in [
            (["true"], "how many PEs"),
            (["-n", "0", "true"], "1 to 1024, not '0'"),
            (["-n", "1025", "true"], "1 to 1024, not 1025"),
            (["-n", "a[$(touch x)]", "true"], "1 to 1024"),
            (["-n"], "-n needs a value"),
            (["-n", "2"], "name the program"),
            (["-n", "2", "no-such"], "'no-such' is not a program"),
            (["-n", "2", "--bind", "core", "true"], "gpu or none"),
            (["-n", "2", "--mca", "a"], "--mca lacks its value"),
            (["-n", "2", "--mpirun", "no-such", "true"], "cannot find 'no-such'"),
        ]:
            with self.subTest(words):
                self.assertIn(message, self.refusal_of(self.command, *words))
        self.assertFalse((self.folder / "x").exists())

    def test_pes_that_share_a_gpu_get_a_daemon_and_a_share(self) -> None:
        (line,) = set(self.lines_of(5, SHOW_MPS, GPUS="2"))
        share, pipes = line.split()
        self.assertEqual(share, "33")
        self.assertFalse(Path(pipes).exists())
        self.assertEqual(self.log.read_text(), "start\nquit\n")

    def test_only_visible_gpus_count(self) -> None:
        self.assertRegex(self.lines_of(2, SHOW_MPS, GPUS="4", CUDA_VISIBLE_DEVICES="3,9,1")[0], "^50 /")

    def test_the_daemon_gets_the_visible_gpus_and_its_clients_their_new_numbers(self) -> None:
        show = "echo $CUDA_VISIBLE_DEVICES $(cat $CUDA_MPS_PIPE_DIRECTORY/control)"
        self.assertEqual(self.lines_of(3, show, GPUS="4", CUDA_VISIBLE_DEVICES="3,1"), ["0,1 3,1"] * 3)
        self.assertEqual(self.lines_of(2, show, GPUS="4", CUDA_VISIBLE_DEVICES="GPU-a"), ["GPU-a GPU-a"] * 2)

    def test_no_daemon_is_started_where_none_is_needed(self) -> None:
        self.assertEqual(self.lines_of(2, SHOW_MPS, GPUS="2"), ["all none"] * 2)
        self.assertEqual(self.lines_of(2, SHOW_MPS, "--no-mps"), ["all none"] * 2)
        self.assertEqual(self.log.read_text(), "")

    def test_the_users_daemon_and_share_are_kept(self) -> None:
        (self.folder / "control").touch()
        theirs = {"CUDA_MPS_PIPE_DIRECTORY": str(self.folder), "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": "7"}
        self.assertEqual(self.lines_of(2, SHOW_MPS, **theirs), [f"7 {self.folder}"] * 2)
        self.assertEqual(self.log.read_text(), "")

    def test_named_hosts_get_the_settings_and_no_daemon(self) -> None:
        launcher = self.write_script("launcher", 'echo "Open MPI: $*"')
        options = ["-n", "2", "--host", "localhost:2"]
        settings = {"NVSHMEM_DEBUG": "INFO", "UCX_TLS": "tcp", "NCCL_SOCKET_IFNAME": "lo"}
        shown = self.output_of(self.command, "--mpirun", launcher, *options, "true", **settings)
        for name in settings:
            self.assertIn(f" -x {name} ", shown)
        self.assertEqual(self.lines_of(2, SHOW_MPS, *options[2:]), ["all none"] * 2)

    def test_a_daemon_that_does_not_start_is_a_warning(self) -> None:
        output, errors = self.ends_with(0, self.command, "-n", "2", "sh", "-c", SHOW_MPS, BROKEN_MPS="1")
        self.assertEqual(output, "all none\n" * 2)
        self.assertIn("take turns", errors)

    def test_a_failure_keeps_its_status_and_stops_the_daemon(self) -> None:
        self.ends_with(7, self.command, "-n", "2", "sh", "-c", "exit 7")
        self.assertEqual(self.log.read_text(), "start\nquit\n")

    def test_a_signal_ends_the_pes_and_then_the_daemon(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with self.subTest(number):
                self.log.write_text("")
                with self.start(self.command, "-n", "2", "sh", "-c", "echo $$; exec sleep 100") as job:
                    assert job.stdout is not None
                    pes = [job.stdout.readline().strip() for _ in range(2)]
                    job.send_signal(number)
                    self.wait_until(lambda: self.log.read_text() == "start\nquit\n")
                self.assertNotEqual(job.returncode, 0)
                self.assertFalse(any(map(is_alive, pes)))

    def test_pes_end_with_a_killed_mpirun(self) -> None:
        with self.start(self.command, "-n", "1", "sh", "-c", "echo $$; exec sleep 100") as job:
            assert job.stdout is not None
            pe = job.stdout.readline().strip()
            self.assertTrue(is_alive(pe))
            job.kill()
        self.wait_until(lambda: not is_alive(pe))

    def test_each_pe_is_bound_as_planned(self) -> None:
        cpus = sorted(os.sched_getaffinity(0))
        show = "echo $OMPI_COMM_WORLD_LOCAL_RANK$MPI_LOCALRANKID $(taskset -pc $$ | cut -d: -f2)"
        plan = f"{cpus[-1]}\n{cpus[0]}"
        self.assertEqual(self.lines_of(2, show, PLAN=plan), [f"0 {cpus[-1]}", f"1 {cpus[0]}"])
        self.assertEqual(self.lines_of(2, "nproc", "--bind", "none", PLAN=plan), [str(len(cpus))] * 2)


if __name__ == "__main__":
    unittest.main()
