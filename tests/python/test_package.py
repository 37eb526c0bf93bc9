"""That the package serves C++ builds too."""

import shutil
import subprocess
from pathlib import Path

import heddle
from pes import command, mpirun, needs_emulator, run_script

HERE = Path(__file__).parent


def test_an_extension_shares_the_job(tmp_path):
    (tmp_path / "ask.cpp").write_text(
        '#include <heddle/host.hpp>\nextern "C" int ask() { return heddle::host::Team::world().size(); }\n'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(ask CXX)\nfind_package(NVSHMEM REQUIRED)\n"
        "add_library(ask MODULE ask.cpp)\ntarget_link_libraries(ask PRIVATE nvshmem::nvshmem_host)\n"
    )
    subprocess.run(
        ["cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={heddle.get_prefix()}"], cwd=tmp_path, check=True
    )
    subprocess.run(["cmake", "--build", "build"], cwd=tmp_path, check=True)
    done = run_script(
        tmp_path,
        "import ctypes, heddle; heddle.init(); assert ctypes.CDLL('build/libask.so').ask() == 2",
        mpirun(2),
    )
    assert done.returncode == 0, done.stderr


@needs_emulator
def test_the_emulator_beside_a_real_cuda_runtime(tmp_path):
    """PyPI's torch loads one for the whole process."""
    runtime = next(Path(shutil.which("nvcc")).resolve().parents[1].glob("lib64/libcudart.so.*"))
    program = "import heddle, numpy; heddle.init(); heddle.all_reduce(numpy.ones(4))"
    done = run_script(tmp_path, program, LD_PRELOAD=str(runtime))
    assert done.returncode == 0, done.stderr


def test_the_package_holds_the_library_once():
    libraries = [
        path.name
        for path in Path(heddle.get_prefix(), "lib").glob("lib*")
        if b"heddle_fill_state_blocks\0" in path.read_bytes()
    ]
    assert sorted(set(libraries) - {"libheddle_device.a", "libheddle_signpost.so"}) == ["libheddle.so.0"]
    assert Path(heddle.get_include(), "heddle", "device.cuh").exists()


def test_the_calls_behind_triton_from_a_cuda_kernel(tmp_path):
    """Only a GPU runs Triton's kernels, but the emulator runs what they call."""
    program = tmp_path / "triton_calls"
    build = [command("heddle-cc"), "--no-mpi", "-O0" if heddle.EMULATED else "-O2", f"-I{HERE.parents[1]}"]
    subprocess.run([*build, str(HERE / "triton_calls.cu"), "-o", str(program)], check=True)
    done = subprocess.run(
        [*mpirun(3), str(program)], capture_output=True, text=True, timeout=300, check=False
    )
    assert (done.returncode, done.stdout.count("0 wrong")) == (0, 3), done.stdout + done.stderr
