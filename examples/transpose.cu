// The transpose of a distributed FFT: an n x n complex matrix, cut into slabs of rows. It is done with
// put_tile, and again by hand with stores through peer pointers, and both are timed.
//   heddle-run -n 4 ./transpose [time]
#include <heddle/device.cuh>

#include "timing.cuh"

constexpr int kTile = 32;
constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;

struct Slabs {
  int n;
  int rows;  // per PE
  const float2* in;
  float2* out;
};

template <bool kByHand>
__global__ void __launch_bounds__(kThreads) transpose(Slabs s) {
  __shared__ float2 held[kTile][kTile + 1];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int across = s.n / kTile;
  for (int tile = blockIdx.x; tile < across * (s.rows / kTile); tile += gridDim.x) {
    const int row = tile / across * kTile;
    const int column = tile % across * kTile;
    const int pe = column / s.rows;
    float2* corner = s.out + static_cast<size_t>(column % s.rows) * s.n + heddle::my_pe() * s.rows + row;
    if (kByHand) __syncthreads();  // put_tile syncs the block itself, before and after
    for (int i = warp; i < kTile; i += kWarps)
      held[lane][i] = s.in[static_cast<size_t>(row + i) * s.n + column + lane];

    if (kByHand) {
      __syncthreads();
      for (int i = warp; i < kTile; i += kWarps)
        heddle::peer_pointer(corner, pe)[static_cast<size_t>(i) * s.n + lane] = held[i][lane];
    } else {
      heddle::put_tile(heddle::Block{}, heddle::Tile(corner, kTile, kTile, s.n),
                       heddle::Tile(held[0], kTile, kTile, kTile + 1), pe);
    }
  }
}

int main(int argc, char** argv) {
  using namespace example;
  start();
  const int pes = nvshmem_n_pes();
  const bool timed = wants_times(argc, argv);
  const int n = (timed ? 128 / std::min(pes, 128) : 1) * kTile * pes;
  const int first_row = nvshmem_my_pe() * (n / pes);
  const size_t count = static_cast<size_t>(n) * (n / pes);

  // Each element holds its own row and column.
  std::vector<float2> slab(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t row = first_row + i / n;
    slab[i] = {static_cast<float>(row), static_cast<float>(i % n)};
  }
  const float2* in = upload(slab);

  const int blocks = std::min(8 * multiprocessors(), n / kTile * (n / kTile / pes));
  bool correct = true;
  std::string times;
  for (const bool by_hand : {false, true}) {
    const Slabs slabs{n, n / pes, in, allocate<float2>(count)};
    const auto kernel = by_hand ? transpose<true> : transpose<false>;
    const float us = time_in_graph(timed ? 10 : 1, timed ? kSamples : 1, [&](cudaStream_t stream) {
      enqueue(kernel, blocks, kThreads, stream, slabs);
      nvshmemx_barrier_all_on_stream(stream);
    });
    times += labelled(by_hand ? "by_hand" : "put_tile", us);
    const std::vector<float2> out = download(slabs.out, count);
    for (size_t i = 0; i < count; ++i) correct &= out[i].x == slab[i].y && out[i].y == slab[i].x;
  }
  if (timed && nvshmem_my_pe() == 0) printf("%d PEs, n = %d:%s\n", pes, n, times.c_str());
  return finish("transpose", correct);
}
