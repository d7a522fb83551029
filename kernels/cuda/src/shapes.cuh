// The shapes that are fixed when kernels are compiled. Those chosen at each launch, and
// the measurements behind both, are in internal/cuda/tuning.go.
#pragma once

// Code size is limited, so only common operators get wide loads and long unrolled tiles.
enum class Speed { full, compact };

// Rows of 16-byte packets that a warp loads at once.
__host__ __device__ constexpr int fold_strip_rows(int elem_size, bool two_inputs) {
  return elem_size < 4 ? 2 * elem_size : two_inputs ? 4 : 8;
}
__host__ __device__ constexpr int scan_strip_rows(int elem_size, Speed speed) {
  if (speed == Speed::full) return elem_size < 4 ? elem_size : 8;
  return elem_size < 4 ? 1 : 2;
}

constexpr int scan_warps = 8;

// Blocks that must fit a multiprocessor. Four would leave wide values too few registers.
__host__ __device__ constexpr int scan_blocks(int partial_size) { return partial_size < 8 ? 4 : 3; }

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

// Tells the host, which reads the PTX, how many elements a block of threads takes.
#define DECLARE_TILE(length) asm volatile("// tile %0" ::"n"(length))
