"""How jobs start and end. Each test is a program of its own."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import heddle
import pytest
from pes import command, mpirun, needs_emulator, raises, run_script

SUM = """
    x = numpy.ones(4)
    heddle.all_reduce(x)
    os.write(1, f"PE {heddle.my_pe()} of {heddle.n_pes()} has {x[0]}\\n".encode())
"""


def script(*parts):
    return "import os, sys, heddle, numpy\n" + "".join(map(textwrap.dedent, parts))


def assert_summed(done, size, times=1):
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("PE ")]
    assert sorted(lines) == sorted([f"PE {pe} of {size} has {size}.0" for pe in range(size)] * times)
    assert "heddle:" not in done.stderr.lower() or not heddle.EMULATED


def test_alone_and_without_finalize(tmp_path):
    assert_summed(run_script(tmp_path, script("heddle.init()", SUM)), 1)


def test_under_mpirun_twice(tmp_path):
    once = script("heddle.init()\nheddle.init()\nheddle.finalize()", SUM, "heddle.finalize()\n")
    assert_summed(
        run_script(tmp_path, once + "assert not heddle.is_initialized()\n" + once, mpirun(3)), 3, times=2
    )


@needs_emulator
@pytest.mark.parametrize("protocol", ["pmix", "pmi2"])
def test_under_srun_on_two_nodes(tmp_path, protocol):
    srun = [Path(__file__).parents[1] / "with-slurm", "srun", "--nodes=2", "--ntasks=4", f"--mpi={protocol}"]
    cable = {"HEDDLE_SOCKET_INTERFACE": "cable", "UCX_NET_DEVICES": "cable"}
    # Both nodes see the same emulated GPUs.
    init = "heddle.init(device=int(os.environ['SLURM_PROCID']))"
    done = run_script(tmp_path, script(init, SUM), srun, **cable)
    if done.returncode == 77:
        pytest.skip(done.stdout)
    assert_summed(done, 4)


def test_from_a_communicator(tmp_path):
    pytest.importorskip("mpi4py")
    halves = "from mpi4py import MPI\nheddle.init(comm=MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank % 2))"
    assert_summed(run_script(tmp_path, script(halves, SUM), mpirun(4)), 2, times=2)


def test_under_torchrun_before_the_process_group(tmp_path):
    pytest.importorskip("torch")
    group = """
        import torch.distributed as dist, heddle.torch
        dist.init_process_group("heddle")
        dist.barrier()
        dist.destroy_process_group()
    """
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    assert_summed(run_script(tmp_path, script("heddle.init()", SUM, group, SUM), torchrun), 2, times=2)


def test_groups_beside_gloo_and_a_second_process_group(tmp_path):
    pytest.importorskip("torch")
    program = """
        import torch, torch.distributed as dist, heddle.torch
        rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
        for backend in ("gloo", "heddle"):
            dist.init_process_group(backend, f"file://{os.getcwd()}/{backend}", rank=rank, world_size=2)
            for ranks in ([0, 1], [1]):
                group, x = dist.new_group(ranks, backend="heddle"), torch.ones(1)
                if rank in ranks:
                    dist.all_reduce(x, group=group)
                    assert x == len(ranks)
            dist.destroy_process_group()
            assert not heddle.is_initialized()
        heddle.init()
    """
    assert_summed(run_script(tmp_path, script(program, SUM), mpirun(2), GLOO_SOCKET_IFNAME="lo"), 2)


def test_calls_outside_a_job_and_bad_inits():
    with raises(heddle.Error, "heddle.empty", "heddle.init() first"):
        heddle.empty(1)
    for options, words in [
        ({"rank": 0}, "go together"),
        ({"unique_id": b"x", "comm": 1}, "at most one"),
        ({"unique_id": b"x", "rank": 0, "size": 1}, "has 1 bytes"),
        ({"unique_id": b"x", "rank": 2, "size": 2}, "rank is 2"),
        ({"device": 1000}, "device is 1000"),
    ]:
        with raises(heddle.InvalidArgument, words):
            heddle.init(**options)
    assert not heddle.is_initialized()


def test_a_bad_setting_and_a_nested_init_of_another_job(tmp_path):
    program = """
        os.environb[b"HEDDLE_HEAP_LIMIT"] = b"much\\xff"
        try:
            heddle.init()
        except heddle.InvalidArgument as error:
            print("first:", ascii(error))
        del os.environ["HEDDLE_HEAP_LIMIT"]
        heddle.init()
        heddle.init(unique_id=heddle.unique_id(), rank=1, size=2)
    """
    done = run_script(tmp_path, script(program))
    assert "first:" in done.stdout and "HEDDLE_HEAP_LIMIT" in done.stdout, done.stderr
    assert "PE 0 of 1 already" in done.stderr


@needs_emulator
def test_each_pe_takes_the_gpu_of_its_local_rank(tmp_path):
    done = run_script(
        tmp_path, script("heddle.init()\nassert heddle.device() == heddle.my_pe()", SUM), mpirun(2)
    )
    assert_summed(done, 2)


@needs_emulator
def test_arrays_outlive_finalize(tmp_path):
    program = """
        heddle.init()
        me = heddle.my_pe()
        x = heddle.zeros(1 << 20, "int32")
        numpy.from_dlpack(x)[:] = me + 1
        heddle.barrier()
        own, theirs = (numpy.from_dlpack(x), numpy.from_dlpack(x.on(1))) if me == 0 else (None, None)
        del x
        heddle.finalize()
        try:
            heddle.barrier()
            sys.exit("no error")
        except heddle.Error as error:
            assert "after heddle.finalize" in str(error)
        heddle.init()
        numpy.from_dlpack(heddle.zeros(1 << 20, "int32"))[:] = 7
        if me == 0:
            own += 10
            assert (own == 11).all() and (theirs == 2).all()
    """
    assert_summed(run_script(tmp_path, script(program, SUM), mpirun(2)), 2)


@pytest.mark.parametrize("failure", ["raise KeyError('the cause')", "sys.exit('the cause')"])
def test_a_failure_on_one_pe_is_shown_and_ends_the_job(tmp_path, failure):
    program = f"""
        heddle.init()
        try:
            if heddle.my_pe() == 1:
                {failure}
            heddle.all_reduce(numpy.ones(4))
        finally:
            heddle.finalize()
    """
    done = run_script(tmp_path, script(program), mpirun(2), HEDDLE_TIMEOUT="0")
    assert done.returncode != 0
    assert "the cause" in done.stderr, done.stderr


def test_an_exception_on_all_pes_may_be_handled(tmp_path):
    program = """
        heddle.init()
        try:
            raise KeyError
        except KeyError:
            heddle.finalize()
        heddle.init()
    """
    assert_summed(run_script(tmp_path, script(program, SUM), mpirun(2)), 2)


def test_each_pe_may_leave_in_its_own_way(tmp_path):
    program = """
        if heddle.my_pe() == 0:
            heddle.finalize()
        elif heddle.my_pe() == 1:
            try:
                sys.exit(0)
            finally:
                heddle.finalize()
    """
    assert_summed(run_script(tmp_path, script("heddle.init()", SUM, program), mpirun(3)), 3)


def test_a_forked_child_is_no_pe(tmp_path):
    program = """
        heddle.init()
        kept = heddle.empty(4)
        if os.fork() == 0:
            assert not heddle.is_initialized()
            try:
                heddle.barrier()
            except heddle.Error as error:
                sys.exit(0 if "forked child" in str(error) else 1)
            sys.exit(1)
        assert os.wait()[1] == 0
    """
    assert_summed(run_script(tmp_path, script(program, SUM), mpirun(2)), 2)


@pytest.mark.parametrize(
    ("wait", "afterwards"),
    [
        ("heddle.all_reduce(numpy.ones(4))", "usable"),
        ("heddle.empty(4)", "was interrupted"),
        ("heddle.wait_signal(word, 1); heddle.synchronize()", "usable"),
    ],
)
def test_ctrl_c_ends_a_wait(tmp_path, wait, afterwards):
    program = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        heddle.init(unique_id=bytes.fromhex(sys.argv[1]), rank=int(sys.argv[2]), size=2)
        word = heddle.zeros(1, "uint64")
        if heddle.my_pe() == 1:
            sys.stdin.read()
        try:
            print("waiting", flush=True)
            {wait}
        except KeyboardInterrupt:
            try:
                heddle.team_id()
                print("usable", flush=True)
            except heddle.Error as error:
                print(error, flush=True)
            raise
    """
    arguments = [sys.executable, "-c", script(program), heddle.unique_id().hex()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    waiter, late = (subprocess.Popen([*arguments, str(rank)], **pipes) for rank in range(2))
    try:
        assert waiter.stdout.readline() == "waiting\n"
        time.sleep(0.5)
        waiter.send_signal(signal.SIGINT)
        assert waiter.wait(60) == -signal.SIGINT
        assert afterwards in waiter.stdout.read()
        assert late.wait(60) != 0
    finally:
        waiter.kill()
        late.kill()


def test_the_commands_are_on_the_path():
    done = subprocess.run([command("heddle-info")], capture_output=True, text=True, check=True)
    assert heddle.__version__ in done.stdout
    assert os.access(command("heddle-perftest"), os.X_OK)
