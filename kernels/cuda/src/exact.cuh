// The long accumulator of ExactSum: a fixed-point number wide enough for any value, held in the
// signed 64-bit limbs that package op describes.
#pragma once
#include "tree.cuh"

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

  // Adds n * 2^position units, which is a whole number of them.
  INLINE void add_scaled(i64 n, int position) {
    if (position < 0) n >>= -position, position = 0;
    u32 shift = position % 32;
    i64 *at = &limb(position / 32), above = n >> (32 - shift);
    at[0] += u32(n) << shift, at[STRIDE] += u32(above), at[2 * STRIDE] += above >> 32;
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
