// ExactSum: values are added into a fixed-point number wide enough for any of them, held
// in the signed 64-bit limbs that package op describes. Integer addition makes any order
// the same, so threads meet through atomics.
#include "columns.cuh"

enum Saw : u32 { saw_nan = 1, saw_plus_inf = 2, saw_minus_inf = 4, saw_other_than_minus_zero = 8 };

// One thread's sum, in limbs that lie STRIDE apart. It takes 2^28 values.
template <class Format, int STRIDE> struct Exact {
  using Elem = typename Format::Elem;
  using Acc = typename Format::Acc;
  using Bits = typename Format::Bits;
  static constexpr bool wide = sizeof(Bits) == 8;
  static constexpr int fraction_bits = wide ? 52 : 23, limb_count = wide ? 67 : 10;
  static constexpr Bits unit = Bits(1) << fraction_bits, sign = ~(~Bits(0) >> 1), infinity = sign - unit;

  i64 *limbs;
  u32 saw = 0;

  INLINE explicit Exact(i64 *first) : limbs(first) {
    KEEP_LOOP for (int k = 0; k < limb_count; k++) limb(k) = 0;
  }

  INLINE i64 &limb(int k) const { return limbs[k * STRIDE]; }

  INLINE void add(Elem x) {
    Bits bits = bits_as<Bits>(Format::widen(x)), magnitude = bits & ~sign;
    bool negative = bits & sign;
    if (bits != sign) saw |= saw_other_than_minus_zero;
    if (magnitude >= infinity) {
      saw |= magnitude > infinity ? saw_nan : negative ? saw_minus_inf : saw_plus_inf;
      return;
    }
    u32 position = max(u32(magnitude >> fraction_bits), 1u) - 1, shift = position % 32;
    i64 value = magnitude - (Bits(position) << fraction_bits);
    if (negative) value = -value;
    i64 *at = &limb(position / 32), above = value >> (32 - shift);
    at[0] += u32(value) << shift;
    if constexpr (wide) at[STRIDE] += u32(above), at[2 * STRIDE] += above >> 32;
    else at[STRIDE] += above;
  }

  // Multiplies by 1 or -1 and carries, until each limb has 32 bits. Returns what is left
  // over: -1 if the sum is negative.
  INLINE i64 carry(int factor) const {
    i64 carried = 0;
    KEEP_LOOP for (int k = 0; k < limb_count; k++) {
      carried += factor * limb(k);
      limb(k) = u32(carried);
      carried >>= 32;
    }
    return carried;
  }

  // Rounds a carried, positive sum to the accumulator's bits. For halves it rounds to
  // odd, which leaves the one real rounding to narrow.
  INLINE u64 round_magnitude() const {
    int k = limb_count - 1;
    KEEP_LOOP while (k > 0 && limb(k) == 0) k--;
    int dropped = max(32 * k + 31 - __clz(u32(limb(k))) - fraction_bits, 0);
    u64 kept = 0;  // the mantissa, then the first bit dropped
    bool sticky = false;
    KEEP_LOOP for (; k >= 0; k--) {
      int up = 32 * k - dropped + 1, down = min(-up, 32);
      u64 digits = limb(k);
      if (up >= 0) kept |= digits << up;
      else kept |= digits >> down, sticky |= digits >> down << down != digits;
    }
    u64 bits = (u64(dropped) << fraction_bits) + kept / 2;
    if constexpr (sizeof(Elem) < sizeof(Acc)) bits |= kept & 1 || sticky;
    else bits += kept & 1 && (sticky || bits & 1);
    return min(bits, u64(infinity));
  }

  INLINE Elem finish() const {
    bool negative = carry(1) < 0;
    if (negative) carry(-1);
    Bits bits = Bits(round_magnitude()) | (negative || !saw ? sign : 0);
    if (saw & saw_plus_inf) bits = infinity;
    if (saw & saw_minus_inf) bits = sign | infinity;
    if (saw & saw_nan || (saw & saw_plus_inf && saw & saw_minus_inf)) bits = infinity + 1;
    return Format::narrow(bits_as<Acc>(bits));
  }
};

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

template <class Format> INLINE void exact_combine(const CombineArgs &args) {
  using Sum = Exact<Format, 1>;
  using E = typename Format::Elem;
  DECLARE_TILE(column_threads);
  u64 at = u64(blockIdx.x) * column_threads + threadIdx.x;
  if (at >= args.count) return;
  i64 limbs[Sum::limb_count];
  Sum sum(limbs);
  KEEP_LOOP for (u32 i = 0; i < args.srcs; i++) sum.add(args.buffer<E>(i)[at]);
  E result = sum.finish();
  KEEP_LOOP for (u32 i = 0; i < args.dsts; i++) args.buffer<E>(args.srcs + i)[at] = result;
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
  KERNEL(column_threads) rows_##name(const RowsArgs args) { exact_rows<Format>(args); }

EXACT(exact_f16, F16, 256)
EXACT(exact_bf16, BF16, 256)
EXACT(exact_f32, F32, 256)
EXACT(exact_f64, F64, 64)
