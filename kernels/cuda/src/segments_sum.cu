#include "segment_kernels.cuh"

SEGMENT_SHAPES(sum_u8, Sum<U8>, compact)
SEGMENT_SHAPES(sum_u16, Sum<U16>, compact)
SEGMENT_SHAPES(sum_u32, Sum<U32>, full)
SEGMENT_SHAPES(sum_u64, Sum<U64>, full)
SEGMENT_SHAPES(sum_f16, Sum<F16>, compact)
SEGMENT_SHAPES(sum_bf16, Sum<BF16>, compact)
SEGMENT_SHAPES(sum_f32, Sum<F32>, full)
SEGMENT_SHAPES(sum_f64, Sum<F64>, full)
SEGMENT_SHAPES(sum_c64, Sum<C64>, compact)
SEGMENT_SHAPES(sum_c128, Sum<C128>, compact)

template <class Format> using LongMean = Mean<Format, u64>;
#define SEGMENT_MEAN(name, A) FOLD_SEGMENTS(name, A, compact) SEGMENT_ROWS(name, A, compact)

SEGMENT_MEAN(mean_f16, LongMean<F16>)
SEGMENT_MEAN(mean_bf16, LongMean<BF16>)
SEGMENT_MEAN(mean_f32, LongMean<F32>)
SEGMENT_MEAN(mean_f64, LongMean<F64>)

struct CutsArgs {
  Segments segments;
  Cut *cuts;
  u64 count;
  u32 piece_length, unused;
};

// Searching all offsets would keep a tile waiting, so one launch does it for all of them.
KERNEL(segment_threads) find_cuts(const CutsArgs args) {
  u64 number = u64(blockIdx.x) * segment_threads + threadIdx.x;
  if (number < args.count) args.cuts[number] = find_cut(args.segments, number, args.piece_length, args.piece_length);
}
