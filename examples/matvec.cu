// y = A x with the columns of A split among the PEs, fused with its all-reduce. Each block sums its own rows
// across the PEs as soon as it has them, on a channel of its own, while other blocks still multiply.
#include <heddle/device.cuh>

#include "example.cuh"

constexpr int kBlocks = 8;
constexpr int kRowsPerBlock = 64;
constexpr int kRows = kBlocks * kRowsPerBlock;
constexpr int kColumns = 48;  // per PE

struct Product {
  const float* matrix;  // this PE's columns, one after the other
  const float* x;
  float* y;
};

__global__ void multiply(Product p) {
  float* rows = p.y + blockIdx.x * kRowsPerBlock;
  const int row = blockIdx.x * kRowsPerBlock + threadIdx.x;
  float partial = 0;
  for (int column = 0; column < kColumns; ++column) partial += p.matrix[column * kRows + row] * p.x[column];
  rows[threadIdx.x] = partial;

  const heddle::Team team = heddle::Team::world().on_channel(blockIdx.x);
  heddle::reduce(heddle::Block{}, team, rows, rows, kRowsPerBlock, heddle::Sum{});
}

// Small integers, so that the sums are exact in any order.
float matrix_at(int row, int column) { return static_cast<float>((row * 7 + column * 3) % 11 - 5); }
float x_at(int column) { return static_cast<float>(column % 5 - 1); }

int main() {
  using namespace example;
  start();
  const int first_column = nvshmem_my_pe() * kColumns;
  std::vector<float> matrix;
  std::vector<float> x;
  for (int column = first_column; column < first_column + kColumns; ++column) {
    for (int row = 0; row < kRows; ++row) matrix.push_back(matrix_at(row, column));
    x.push_back(x_at(column));
  }
  const Product product{upload(matrix), upload(x), allocate<float>(kRows)};
  run(multiply, kBlocks, kRowsPerBlock, product);

  std::vector<float> expected(kRows);
  for (int column = 0; column < nvshmem_n_pes() * kColumns; ++column) {
    for (int row = 0; row < kRows; ++row) expected[row] += matrix_at(row, column) * x_at(column);
  }
  return finish("matvec", download(product.y, kRows) == expected);
}
