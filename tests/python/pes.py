"""Runs test functions on all PEs of a job, which serves a whole module since torch is slow to import."""

import contextlib
import faulthandler
import functools
import importlib
import multiprocessing
import multiprocessing.connection
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
import traceback
from pathlib import Path

import heddle
import pytest

LIMIT_SECONDS = 300
FULL = os.environ.get("HEDDLE_TEST_FULL") == "1"
SEED = int(os.environ.get("HEDDLE_TEST_SEED", "1"))
needs_gpu = pytest.mark.skipif(heddle.EMULATED, reason="needs a GPU")
needs_emulator = pytest.mark.skipif(not heddle.EMULATED, reason="needs the emulator")


def serve(module_name, rank, size, meeting, connection):
    faulthandler.enable()
    os.environ.setdefault("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", str(100 // size))
    module = importlib.import_module(module_name)
    if hasattr(module, "join"):
        module.join(rank, size, meeting["folder"])
    else:
        heddle.init(unique_id=meeting["id"], rank=rank, size=size)
    while (request := connection.recv()) is not None:
        name, arguments = request
        try:
            getattr(module, name).on_each_pe(**arguments)
            connection.send(None)
        except BaseException:
            connection.send(traceback.format_exc())


class Job:
    def __init__(self, module_name, size):
        self.key = (module_name, size)
        self.folder = tempfile.TemporaryDirectory()
        meeting = {"id": heddle.unique_id(), "folder": self.folder.name}
        context = multiprocessing.get_context("spawn")
        self.connections, self.processes = [], []
        for rank in range(size):
            ours, theirs = context.Pipe()
            self.connections.append(ours)
            self.processes.append(
                context.Process(target=serve, args=(module_name, rank, size, meeting, theirs))
            )
            self.processes[-1].start()
            theirs.close()

    def run(self, name, arguments):
        """Gives the first failure, or None."""
        for connection in self.connections:
            connection.send((name, arguments))
        waiting = list(self.connections)
        while waiting:
            ready = multiprocessing.connection.wait(waiting, LIMIT_SECONDS)
            if not ready:
                return "The PEs did not end in time."
            for connection in ready:
                waiting.remove(connection)
                try:
                    failure = connection.recv()
                except (EOFError, ConnectionError):
                    failure = "The process has ended."
                if failure is not None:
                    return f"PE {self.connections.index(connection)}: {failure}"
        return None

    def end(self, in_order):
        """Gives the exit codes."""
        for connection, process in zip(self.connections, self.processes, strict=True):
            connection.send(None) if in_order else process.kill()
        for process in self.processes:
            process.join(LIMIT_SECONDS)
        codes = [process.exitcode for process in self.processes]
        for process in self.processes:
            process.kill()
        self.folder.cleanup()
        return codes


_job = None


def end_job():
    global _job
    job, _job = _job, None
    if job is not None:
        assert set(job.end(in_order=True)) == {0}


def on_pes(test):
    """The test runs on each PE of a job of the module's `PES`, which the module's `join` may set up."""

    @functools.wraps(test)
    def run(**arguments):
        global _job
        key = (test.__module__, int(os.environ.get("HEDDLE_TEST_PES") or sys.modules[test.__module__].PES))
        if _job is None or _job.key != key:
            end_job()
            _job = Job(*key)
        failure = _job.run(test.__name__, arguments)
        if failure is not None:
            job, _job = _job, None
            job.end(in_order=False)
            pytest.fail(failure, pytrace=False)

    run.on_each_pe = test
    return run


@contextlib.contextmanager
def raises(kind, *words):
    """pytest.raises, for plain words."""
    with pytest.raises(kind) as caught:
        yield
    assert all(word in str(caught.value) for word in words), str(caught.value)


def command(name):
    """One that pip has installed beside this Python."""
    return str(Path(sys.executable).parent / name)


def run_script(folder, source, launcher=(), **settings):
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    for _ in range(5):
        done = subprocess.run(
            [*launcher, sys.executable, str(script)],
            cwd=folder,
            env={**os.environ, **settings},
            capture_output=True,
            errors="replace",
            timeout=LIMIT_SECONDS,
            check=False,
        )
        # After a kernel has failed, MPS turns new clients away for a moment.
        if not re.search("MPS_SERVER_NOT_READY|MPS server is not ready|is/are busy", done.stderr):
            break
        time.sleep(1)
    return done


def mpirun(size):
    return [command("heddle-run"), "-n", str(size), "--bind", "none"]
