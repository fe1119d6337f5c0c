// Cooperative groups that are wider than a warp.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

__global__ void tile_sums(const int *in, int *out) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  int sum = cg::reduce(tile, in[threadIdx.x], cg::plus<int>());
  if (tile.thread_rank() == 0) out[threadIdx.x / 64] = sum;
}

__global__ void reversed(int *data) {
  auto grid = cg::this_grid();
  int other = data[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  data[grid.thread_rank()] = other;
}
