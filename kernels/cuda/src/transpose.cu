// Transposes matrices. Cells of one word go through shared memory in square tiles, so that neighbouring
// threads both read and write neighbouring words. Wider cells, and thin matrices, are written in order.
#include "element.cuh"
#include "shapes.cuh"

constexpr int transpose_threads = 256;
constexpr int side = 32;  // of a tile

// The rows and columns are those of src, and none is 0. The width of a cell and the strides are in words.
struct TransposeArgs {
  void *dst;
  const void *src;
  u64 dst_stride, src_stride, rows, columns, width;
};

template <class Word> INLINE void transpose_tiles(const TransposeArgs &args) {
  DECLARE_TILE(side * side);
  __shared__ Word tile[side][side + 1];  // padded, so that a column lies in all banks
  constexpr int step = transpose_threads / side;
  const u32 x = threadIdx.x % side, y = threadIdx.x / side;
  const u64 across = (args.columns + side - 1) / side, down = (args.rows + side - 1) / side;
#pragma unroll 1
  for (u64 number = blockIdx.x; number < across * down; number += gridDim.x) {
    const u64 row = number / across * side, column = number % across * side;
#pragma unroll
    for (int i = 0; i < side; i += step) {
      if (row + y + i < args.rows && column + x < args.columns) {
        tile[y + i][x] = __ldg((const Word *)args.src + (row + y + i) * args.src_stride + column + x);
      }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < side; i += step) {
      if (column + y + i < args.columns && row + x < args.rows) {
        ((Word *)args.dst)[(column + y + i) * args.dst_stride + row + x] = tile[x][y + i];
      }
    }
    __syncthreads();
  }
}

template <class Word> INLINE void transpose_words(const TransposeArgs &args) {
  DECLARE_TILE(transpose_threads);
  const u64 run = args.rows * args.width, step = u64(gridDim.x) * transpose_threads;
#pragma unroll 1
  for (u64 number = u64(blockIdx.x) * transpose_threads + threadIdx.x; number < run * args.columns; number += step) {
    const u64 column = number / run, at = number % run, row = at / args.width, word = at % args.width;
    ((Word *)args.dst)[column * args.dst_stride + at] = __ldg((const Word *)args.src + row * args.src_stride + column * args.width + word);
  }
}

#define TRANSPOSE(bytes, Word)                                                                                 \
  KERNEL(transpose_threads) transpose_tiles_##bytes(const TransposeArgs args) { transpose_tiles<Word>(args); } \
  KERNEL(transpose_threads) transpose_words_##bytes(const TransposeArgs args) { transpose_words<Word>(args); }

TRANSPOSE(1, u8)
TRANSPOSE(2, u16)
TRANSPOSE(4, u32)
TRANSPOSE(8, u64)
TRANSPOSE(16, uint4)
