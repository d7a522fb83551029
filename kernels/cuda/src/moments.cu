// The two folds behind a mean and a variance: see op.Counted and op.Centered.
#include "fold.cuh"

enum : u32 { squares = 1, is_signed = 2, is_f16 = 4, is_bf16 = 8 };  // the flags in Mode::step

// Types of one size share a kernel, but for float and double.
template <class E> INLINE double to_double(E x, u32 flags) {
  if constexpr (E(0.5) != 0) return x;
  else if constexpr (sizeof(E) == 8) return flags & is_signed ? double(i64(x)) : double(x);
  else if constexpr (sizeof(E) == 4) return flags & is_signed ? double(int(x)) : double(x);
  else if constexpr (sizeof(E) == 1) return flags & is_signed ? int((signed char)x) : int(x);
  else {
    float integer = flags & is_signed ? int(short(x)) : int(x);
    return flags & is_f16 ? F16::widen(x) : flags & is_bf16 ? BF16::widen(x) : integer;
  }
}

template <class Format> struct Moments : Algebra<Format> {
  struct Partial {
    double first, second;
  };

  INLINE Partial identity() const { return {-0.0, -0.0}; }
  INLINE Partial lift(typename Format::Elem elem) const {
    double x = to_double(elem, this->mode.step), d = x - bits_as<double>(this->mode.floor);
    bool ignored = x != x && this->mode.ignore_nan;
    d = ignored ? 0.0 : d;
    return {d, this->mode.step & squares ? d * d : ignored ? 0.0 : 1.0};
  }
  INLINE Partial merge(Partial left, Partial right) const { return {left.first + right.first, left.second + right.second}; }
  INLINE Partial to_wire(Partial total, u64) const { return total; }
};

FOLD(moments_u8, Moments<U8>, compact)
FOLD(moments_u16, Moments<U16>, compact)
FOLD(moments_u32, Moments<U32>, compact)
FOLD(moments_u64, Moments<U64>, compact)
FOLD(moments_f32, Moments<F32>, full)
FOLD(moments_f64, Moments<F64>, full)
