// The order of keys, for sorting and selection.
#pragma once
#include "element.cuh"

// See device.Order. A key's code can be turned back into the key, and only NaNs have codes above most.
struct Order {
  u64 magnitude, least, most;

  template <class K> INLINE K invert_negative(K x) const { return x ^ (K(0 - (x >> (8 * sizeof(K) - 1))) & K(magnitude)); }
  template <class K> INLINE K code(K key) const { return invert_negative(key) - K(least); }
  template <class K> INLINE K key(K code) const { return invert_negative(K(code + K(least))); }

  template <class K> INLINE u32 digit(K code, u32 byte) const {
    if constexpr (sizeof(K) < 8) return __byte_perm(min(u32(code), u32(most)), 0, 0x4440 | byte);
    u64 ordinal = min(u64(code), most);
    return __byte_perm(u32(ordinal), u32(ordinal >> 32), byte) & 0xff;
  }
};
