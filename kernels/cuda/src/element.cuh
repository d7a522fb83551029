// Element formats: how a value in memory becomes an accumulator, and back.
#pragma once

#define INLINE __device__ __forceinline__

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// The bits of from as a To, cut or padded with zeros.
template <class To, class From> INLINE To bits_as(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> struct Complex {
  T re, im;
};

template <class T> INLINE T canonical(T x) { return x; }
INLINE float canonical(float x) { return x == x ? x : __int_as_float(0x7fc00000); }
INLINE double canonical(double x) { return x == x ? x : __longlong_as_double(0x7ff8000000000000); }
template <class T> INLINE Complex<T> canonical(Complex<T> x) { return {canonical(x.re), canonical(x.im)}; }

// Signed integers use the unsigned formats: only comparisons differ.
template <class T, class TBits = T> struct Native {
  using Elem = T;
  using Acc = T;
  using Bits = TBits;
  static INLINE T widen(T x) { return x; }
  static INLINE T narrow(T x) { return canonical(x); }
};

using U8 = Native<u8>;
using U16 = Native<u16>;
using U32 = Native<u32>;
using U64 = Native<u64>;
using F32 = Native<float, u32>;
using F64 = Native<double, u64>;
using C64 = Native<Complex<float>>;
using C128 = Native<Complex<double>>;

struct F16 {
  using Elem = u16;
  using Acc = float;
  using Bits = u32;
  static INLINE float widen(u16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
  }
  static INLINE u16 narrow(float x) {
    u16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
    return x == x ? half : 0x7e00;
  }
};

struct BF16 {
  using Elem = u16;
  using Acc = float;
  using Bits = u32;
  static INLINE float widen(u16 x) { return __uint_as_float(u32(x) << 16); }
  static INLINE u16 narrow(float x) {
    u32 bits = __float_as_uint(x);
    return x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0;
  }
};

// N neighbouring values. Those of 8 or 16 bytes move in one instruction, and must then
// be aligned to their size.
template <class T, int N> struct Packet {
  T at[N];
};

template <class T> constexpr int per_packet = 16 / sizeof(T);

INLINE bool packet_aligned(const void *p) { return u64(p) % 16 == 0; }

// Packets are touched once, so they ask the caches to evict them first.
template <int N, class T> INLINE Packet<T, N> load(const T *p) {
  if constexpr (N == 1) return {*p};
  else if constexpr (N * sizeof(T) == 8) return bits_as<Packet<T, N>>(__ldcs((const uint2 *)p));
  else return bits_as<Packet<T, N>>(__ldcs((const uint4 *)p));
}

template <int N, class T> INLINE void store(T *p, Packet<T, N> v) {
  if constexpr (N == 1) *p = v.at[0];
  else if constexpr (N * sizeof(T) == 8) __stcs((uint2 *)p, bits_as<uint2>(v));
  else __stcs((uint4 *)p, bits_as<uint4>(v));
}
