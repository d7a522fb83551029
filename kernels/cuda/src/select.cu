// The kernels of device.Selector. A thread loads a batch of keys and marks those within the hull of the
// ranges. They are usually few, so the code for them is a loop that loads each again, from the cache.
#include "order.cuh"
#include "shapes.cuh"
#include "tree.cuh"

struct Range {
  u64 lo, hi;
};

struct SelectArgs {
  Order order;
  Range hull;
  u64 last;  // the greatest code that is not a NaN's
  const void *keys;
  u64 count;  // few enough that no block has 2^32
  const Range *ranges;
  u64 *bins;    // a histogram's counts, which are added to; null in a sift
  u64 *totals;  // in a histogram the keys below the hull and the NaNs; in a sift the keys found
  void *dst;
  u64 room;  // keys that fit dst
  u32 range_count, bin_bits;
};

constexpr int select_threads = 256, select_batch = 16, most_bins = 1 << 13;

// Returns the first range that does not end before a code of the hull.
INLINE u32 range_of(const SelectArgs &args, u64 code) {
  u32 first = 0;
  KEEP_LOOP for (u32 left = args.range_count; left > 1; left -= left / 2) {
    if (__ldg(&args.ranges[first + left / 2 - 1].hi) < code) first += left / 2;
  }
  return first;
}

// Copies the keys that the warp's lanes have marked, with one atomic for all.
template <class K> INLINE void append(const SelectArgs &args, const K *batch, u32 marked) {
  if (!__any_sync(all_lanes, marked)) return;
  u32 end = __popc(marked);
  KEEP_LOOP for (int step = 1; step < 32; step *= 2) {
    u32 before = __shfl_up_sync(all_lanes, end, step);
    if (lane_id() >= step) end += before;
  }
  u64 at = lane_id() == 31 ? atomicAdd(args.totals, u64(end)) : 0;
  at = from_lane(at, 31) + end - __popc(marked);
  KEEP_LOOP for (; marked != 0 && at < args.room; marked &= marked - 1) {
    ((K *)args.dst)[at++] = __ldg(batch + (__ffs(marked) - 1) * select_threads);
  }
}

INLINE void add_lanes(u64 *total, u32 count) {
  KEEP_LOOP for (int bit = 1; bit < 32; bit *= 2) count += from_sibling(count, bit);
  if (lane_id() == 0 && count != 0) atomicAdd(total, u64(count));
}

template <class K> INLINE void select_keys(const SelectArgs &args) {
  constexpr u32 tile = select_threads * select_batch;
  __shared__ u32 counts[most_bins];
  DECLARE_TILE(tile);
  const u32 bins = args.bins ? args.range_count << args.bin_bits : 0;
  KEEP_LOOP for (u32 i = threadIdx.x; i < bins; i += select_threads) counts[i] = 0;
  __syncthreads();

  const K lo = args.hull.lo, span = args.hull.hi - args.hull.lo, last = args.last;
  u32 below = 0, nans = 0;
  KEEP_LOOP for (u64 start = u64(blockIdx.x) * tile; start < args.count; start += u64(gridDim.x) * tile) {
    const K *batch = (const K *)args.keys + start + threadIdx.x;
    u32 inside = 0;
    auto classify = [&](K key, int i) {
      K code = args.order.code(key);
      below += code < lo;
      nans += code > last;
      if (K(code - lo) <= span) inside |= 1 << i;
    };
    if (start + tile <= args.count) {
      K keys[select_batch];
      UNROLL for (int i = 0; i < select_batch; i++) keys[i] = __ldg(batch + i * select_threads);
      UNROLL for (int i = 0; i < select_batch; i++) classify(keys[i], i);
    } else {
      KEEP_LOOP for (int i = 0; start + threadIdx.x + i * select_threads < args.count; i++) classify(batch[i * select_threads], i);
    }

    u32 found = 0;
    KEEP_LOOP for (; inside != 0; inside &= inside - 1) {
      int i = __ffs(inside) - 1;
      K code = args.order.code(__ldg(batch + i * select_threads)), first = lo, width = span;
      u32 range = 0;
      if (args.range_count > 1) {
        range = range_of(args, code);
        first = __ldg(&args.ranges[range].lo);
        width = K(__ldg(&args.ranges[range].hi)) - first;
      }
      if (K(code - first) > width) continue;
      found |= 1 << i;
      int shift = max((sizeof(K) == 8 ? 64 - __clzll(width) : 32 - __clz(width)) - int(args.bin_bits), 0);
      if (bins != 0) atomicAdd(&counts[(range << args.bin_bits) + u32(K(code - first) >> shift)], 1);
    }
    if (bins == 0) append(args, batch, found);
  }
  if (bins == 0) return;

  add_lanes(args.totals, below);
  add_lanes(args.totals + 1, nans);
  __syncthreads();
  KEEP_LOOP for (u32 i = threadIdx.x; i < bins; i += select_threads) {
    if (counts[i] != 0) atomicAdd(args.bins + i, u64(counts[i]));
  }
}

#define SELECT(bytes, K) \
  KERNEL(select_threads, 6) select_##bytes(const SelectArgs args) { select_keys<K>(args); }

SELECT(1, u8)
SELECT(2, u16)
SELECT(4, u32)
SELECT(8, u64)
