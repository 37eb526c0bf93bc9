from pes import needs_gpu, on_pes

PES = 2
CODE = """
#include <heddle/device.cuh>
extern "C" __global__ void sum(float* x) {
  heddle::reduce(heddle::Block{}, heddle::Team::world(), x, x, 100);
}
"""


@needs_gpu
@on_pes
def test_a_raw_module_and_a_call_on_the_current_stream():
    import cupy
    import heddle.cupy

    kernel = heddle.cupy.raw_module(CODE).get_function("sum")
    x = cupy.from_dlpack(heddle.zeros(100))
    with cupy.cuda.Stream(non_blocking=True):
        x += 1
        kernel((1,), (128,), (x,))
        y = 2 * x
        heddle.all_reduce(y)
        assert (y == 2 * heddle.n_pes() ** 2).all()
