// ExactSum: values are added into long accumulators. Integer addition makes any order the
// same, so threads meet through atomics.
#include "columns.cuh"
#include "exact.cuh"

struct ExactArgs {
  const void *x;
  u64 *partial;  // zeros
  u32 count, unused;
};

// Each thread keeps its limbs in shared memory, in a bank of its own, so speed does not
// depend on the values.
template <class Format, int THREADS> INLINE void exact_fold(const ExactArgs &args) {
  using Sum = Exact<Format, THREADS>;
  constexpr int batch = 16, tile_length = batch * THREADS;
  __shared__ i64 limbs[Sum::limb_count][THREADS];
  DECLARE_TILE(tile_length);

  Sum sum(&limbs[0][threadIdx.x]);
  auto x = (const typename Format::Elem *)args.x;
  u32 whole = args.count / tile_length * tile_length;
  KEEP_LOOP for (u32 i = blockIdx.x * tile_length + threadIdx.x; i < whole; i += gridDim.x * tile_length) {
    typename Format::Elem elems[batch];
    UNROLL for (int j = 0; j < batch; j++) elems[j] = x[u64(i) + j * THREADS];
    UNROLL for (auto elem : elems) sum.add(elem);
  }
  KEEP_LOOP for (u32 i = whole + blockIdx.x * THREADS + threadIdx.x; i < args.count; i += gridDim.x * THREADS) sum.add(x[i]);

  KEEP_LOOP for (int bit = 1; bit < 32; bit *= 2) sum.saw |= from_sibling(sum.saw, bit);
  if (lane_id() == 0) atomicOr(args.partial, sum.saw);
  __syncthreads();
  KEEP_LOOP for (int k = threadIdx.x; k < Sum::limb_count; k += THREADS) {
    i64 total = 0;
    _Pragma("unroll 4") for (int i = 0; i < THREADS; i++) total += limbs[k][(i + k) % THREADS];
    if (total) atomicAdd(args.partial + 1 + k, total);
  }
}

// The partial of the short order, which kernels/cpu/short.go explains.
struct Doubled {
  double high, low;

  // Returns a + b, rounded, and by exactly how much that is too large.
  static INLINE double two_sum(double a, double b, double &excess) {
    double sum = a + b, from_b = sum - a;
    excess = (sum - from_b - a) + (from_b - b);
    return sum;
  }

  INLINE Doubled plus(double x) const {
    double excess, sum = two_sum(high, x, excess), rest = low - excess;
    return {sum, (low - rest == excess) & (rest + excess == low) ? rest : __longlong_as_double(-1)};
  }

  // Rounds to odd at every step but the last, which makes that the only rounding.
  template <class Format, class Elem = typename Format::Elem> INLINE Elem finish() const {
    if constexpr (sizeof(Elem) == 8) {
      return high + low;
    } else {
      double down = __dadd_rd(high, low), up = __dadd_ru(high, low);
      double odd = down == up ? high + low : bits_as<u64>(down) & 1 ? down : up;
      float cut = __double2float_rz(odd);
      return Format::narrow(sizeof(Elem) == 4 ? float(odd) : __uint_as_float(__float_as_uint(cut) | (cut != odd)));
    }
  }
};

// A thread sums a column in a Doubled, and only if that fails in a long accumulator.
template <class Format> INLINE void exact_combine(const CombineArgs &args) {
  using Sum = Exact<Format, 1>;
  using E = typename Format::Elem;
  DECLARE_TILE(column_threads);
  u64 at = u64(blockIdx.x) * column_threads + threadIdx.x;
  if (at >= args.count) return;
  Doubled total{-0.0, -0.0};
  KEEP_LOOP for (u32 i = 0; i < args.srcs; i += 2) {
    bool last = i + 1 == args.srcs;
    E first = args.buffer<E>(i)[at], second = args.buffer<E>(i + !last)[at];
    total = total.plus(Format::widen(first)).plus(last ? -0.0 : Format::widen(second));
  }
  E result = total.finish<Format>();
  if (total.low != total.low) {
    i64 limbs[Sum::limb_count];
    Sum sum(limbs);
    KEEP_LOOP for (u32 i = 0; i < args.srcs; i++) sum.add(args.buffer<E>(i)[at]);
    result = sum.finish();
  }
  KEEP_LOOP for (u32 i = 0; i < args.dsts; i++) args.buffer<E>(args.srcs + i)[at] = result;
}

// This is the Rows shape in the short order.
template <class Format> INLINE void short_rows(const RowsArgs &args) {
  using E = typename Format::Elem;
  Share share(args, sizeof(E));
  Doubled total{-0.0, -0.0};
  KEEP_LOOP for (u32 i = 0; i < share.rows; i += 4) {
    E elems[4];
    UNROLL for (int j = 0; j < 4; j++) elems[j] = *(const E *)(share.first + min(i + j, share.rows - 1) * args.stride);
    UNROLL for (int j = 0; j < 4; j++) total = total.plus(i + j < share.rows ? Format::widen(elems[j]) : -0.0);
  }

  __shared__ Doubled totals[column_threads];
  KEEP_LOOP for (u32 bit = args.across; bit < column_threads; bit *= 2) {
    totals[threadIdx.x] = total;
    __syncthreads();
    total = total.plus(totals[threadIdx.x ^ bit].high).plus(totals[threadIdx.x ^ bit].low);
    __syncthreads();
  }
  if (threadIdx.x < args.across && share.rows) ((Doubled *)args.totals)[blockIdx.y * args.width + share.column] = total;
}

// The totals start as zeros.
template <class Format> INLINE void exact_rows(const RowsArgs &args) {
  using Sum = Exact<Format, 1>;
  using E = typename Format::Elem;
  Share share(args, sizeof(E));
  if (share.rows == 0) return;
  i64 limbs[Sum::limb_count];
  Sum sum(limbs);
  KEEP_LOOP for (u32 i = 0; i < share.rows; i++) sum.add(*(const E *)(share.first + i * args.stride));
  u64 *partial = (u64 *)args.totals + (blockIdx.y * args.width + share.column) * (1 + Sum::limb_count);
  atomicOr(partial, sum.saw);
  KEEP_LOOP for (int k = 0; k < Sum::limb_count; k++) {
    if (limbs[k]) atomicAdd(partial + 1 + k, limbs[k]);
  }
}

#define EXACT(name, Format, threads)                                                                \
  KERNEL(threads) fold_##name(const ExactArgs args) { exact_fold<Format, threads>(args); }          \
  KERNEL(column_threads) combine_##name(const CombineArgs args) { exact_combine<Format>(args); }    \
  KERNEL(column_threads) rows_##name(const RowsArgs args) { exact_rows<Format>(args); }        \
  KERNEL(column_threads) short_rows_##name(const RowsArgs args) { short_rows<Format>(args); }

EXACT(exact_f16, F16, 256)
EXACT(exact_bf16, BF16, 256)
EXACT(exact_f32, F32, 256)
EXACT(exact_f64, F64, 64)
