import os

import pytest

pytest.register_assert_rewrite("pes")
# A test that goes wrong ends by itself, and the PEs share few cores.
os.environ.setdefault("HEDDLE_TIMEOUT", "200s")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
os.environ.setdefault("HEDDLE_SOCKET_INTERFACE", "lo")


@pytest.fixture(autouse=True, scope="module")
def job_of_module():
    import pes

    yield
    pes.end_job()
