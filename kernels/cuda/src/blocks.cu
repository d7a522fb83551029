// Copies evenly spaced blocks. The words of all the blocks are numbered end to end, and
// neighbouring threads take neighbouring words, whatever the blocks' width.
#include "place.cuh"
#include "shapes.cuh"

constexpr int copy_threads = 256;
constexpr int copy_batch = 4;  // the loads that a thread has in flight

// The width of a block, which is not 0, and the strides are in words.
struct BlocksArgs {
  void *dst;
  const void *src;
  u64 dst_stride, src_stride, width, count;
};

// The grid has fewer than 2^32 threads.
template <class Word> INLINE void copy_blocks(const BlocksArgs &args) {
  DECLARE_TILE(copy_threads * copy_batch);
  const Place step = Place::of(gridDim.x * copy_threads, args.width);
  Place at = Place::of(blockIdx.x * copy_threads + threadIdx.x, args.width);
  const Word *src = (const Word *)args.src;
  Word *dst = (Word *)args.dst;
  while (at.block < args.count) {
    Place places[copy_batch];
    Word words[copy_batch] = {};
#pragma unroll
    for (int i = 0; i < copy_batch; i++) {
      places[i] = at;
      if (at.block < args.count) words[i] = __ldg(src + at.block * args.src_stride + at.word);
      at.advance(step, args.width);
    }
#pragma unroll
    for (int i = 0; i < copy_batch; i++) {
      if (places[i].block < args.count) dst[places[i].block * args.dst_stride + places[i].word] = words[i];
    }
  }
}

#define COPY(bytes, Word) \
  KERNEL(copy_threads) copy_blocks_##bytes(const BlocksArgs args) { copy_blocks<Word>(args); }

COPY(1, u8)
COPY(2, u16)
COPY(4, u32)
COPY(8, u64)
COPY(16, uint4)
