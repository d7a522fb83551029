// The operators. Each is an algebra, which the kernels' templates take:
//
//   Elem, Partial, Wire  a value in memory, in a register, and as package op lays it out
//   identity()           a partial that changes no bit of what it is merged with
//   lift, merge, finish  as in package op
//   to_wire, from_wire   convert a total; `first` is the index of its first leaf
//
// Operators that differ only in constants share an algebra, and get those in a Mode.
#pragma once
#include "element.cuh"

struct Mode {
  u64 negative, flip, rotate;  // Extremum's key; Bitwise uses flip
  u64 floor;                   // Located: the highest key of a NaN that propagates. Moments: the center
  u64 infinity;                // Extremum: larger magnitudes are NaN
  u64 one;                     // Extremum: true, if the operator is logical
  u32 ignore_nan;
  u32 step;  // Bitwise: what a merge does. Moments: its flags
};

enum class Form { plain, dot, located };

template <class Format> struct Algebra {
  using Elem = typename Format::Elem;
  using Acc = typename Format::Acc;
  using Partial = Acc;
  using Wire = Acc;
  static constexpr Form form = Form::plain;
  static constexpr bool exact = false;  // grouping changes no bit

  Mode mode;

  INLINE Acc lift(Elem x) const { return Format::widen(x); }
  INLINE Elem finish(Acc total) const { return Format::narrow(total); }
  INLINE Acc to_wire(Acc total, u64) const { return total; }
  INLINE Acc from_wire(Acc total) const { return total; }
};

// A total beside an index or a count.
struct Pair {
  u64 value;
  i64 number;
};

template <class T> INLINE T times(T a, T b) { return a * b; }
INLINE u16 times(u16 a, u16 b) { return u32(a) * b; }  // promotion to int would overflow

template <class Format, class T = typename Format::Acc> struct Sum : Algebra<Format> {
  static constexpr bool exact = T(0.5) == 0;
  INLINE T identity() const { return -T(0); }
  INLINE T lift(typename Format::Elem elem) const {
    T x = Format::widen(elem);
    return x != x && this->mode.ignore_nan ? T(0) : x;
  }
  INLINE T merge(T left, T right) const { return left + right; }
};

template <class Format, class T> struct Sum<Format, Complex<T>> : Algebra<Format> {
  INLINE Complex<T> identity() const { return {-T(0), -T(0)}; }
  INLINE Complex<T> merge(Complex<T> left, Complex<T> right) const { return {left.re + right.re, left.im + right.im}; }
};

template <class Format> struct Dot : Sum<Format> {
  static constexpr Form form = Form::dot;
  INLINE auto product(typename Format::Elem x, typename Format::Elem y) const {
    return times(Format::widen(x), Format::widen(y));
  }
};

template <class Format, class T = typename Format::Acc> struct Product : Algebra<Format> {
  INLINE T identity() const { return 1; }
  INLINE T merge(T left, T right) const { return left * right; }
};

// Multiplying by 1+0i changes infinities and zeros, so the identity is marked instead.
template <class Format, class T> struct Product<Format, Complex<T>> : Algebra<Format> {
  struct Partial {
    T re, im;
    bool present;
  };
  INLINE Partial identity() const { return {0, 0, false}; }
  INLINE Partial lift(Complex<T> x) const { return {x.re, x.im, true}; }
  INLINE Partial merge(Partial l, Partial r) const {
    T re = l.re * r.re - l.im * r.im, im = l.re * r.im + l.im * r.re;
    return {!l.present ? r.re : !r.present ? l.re : re, !l.present ? r.im : !r.present ? l.im : im,
            bool(l.present | r.present)};
  }
  INLINE Complex<T> finish(Partial total) const { return canonical(to_wire(total, 0)); }
  INLINE Complex<T> to_wire(Partial total, u64) const { return {total.re, total.im}; }
  INLINE Partial from_wire(Complex<T> total) const { return lift(total); }
};

// And, Or, Xor and Prod of integers. Or is And of the complements.
template <class Format> struct Bitwise : Algebra<Format> {
  using T = typename Format::Acc;
  enum { step_and, step_xor, step_times };
  static constexpr bool exact = true;

  INLINE T identity() const { return this->mode.step == step_and ? ~T(0) : this->mode.step == step_times; }
  INLINE T lift(T x) const { return x ^ T(this->mode.flip); }
  INLINE T merge(T left, T right) const {
    T both = left & right, either = left ^ right, product = times(left, right);
    T bitwise = this->mode.step == step_and ? both : either;
    return this->mode.step == step_times ? product : bitwise;
  }
  INLINE T finish(T total) const { return lift(total); }
  INLINE T to_wire(T total, u64) const { return lift(total); }
  INLINE T from_wire(T total) const { return lift(total); }
};

// Every minimum, maximum and logical operator is the unsigned minimum of keys. A key is
// a value's bits, put in numeric order, reversed for a maximum, and rotated until the
// NaNs of both signs are at the bottom, to win, or at the top, to be ignored. Logical
// operators take the least or greatest magnitude.
template <class Format> struct Extremum : Algebra<Format> {
  using Elem = typename Format::Elem;
  using Acc = typename Format::Acc;
  using Key = typename Format::Bits;
  using Partial = Key;
  static constexpr bool exact = true;

  INLINE Key identity() const { return ~Key(0); }
  INLINE Key lift(Elem x) const { return from_wire(Format::widen(x)); }
  INLINE Key merge(Key left, Key right) const { return right < left ? right : left; }
  INLINE Elem finish(Key total) const { return Format::narrow(to_wire(total, 0)); }

  INLINE Key from_wire(Acc x) const {
    return (mirror(bits_as<Key>(x)) ^ Key(this->mode.flip)) + Key(this->mode.rotate);
  }
  INLINE Acc to_wire(Key key, u64) const {
    Key bits = mirror(Key(key - Key(this->mode.rotate)) ^ Key(this->mode.flip));
    Key one = this->mode.one, infinity = this->mode.infinity;
    bits = (one != 0) & (bits != 0) ? one : bits;
    return bits_as<Acc>(is_nan(bits) ? Key(infinity | infinity >> 1) : bits);
  }

  // Only formats of 32 bits and more accumulate floats.
  INLINE Key mirror(Key bits) const {
    if constexpr (sizeof(Key) == 8) return bits ^ (Key(i64(bits) >> 63) & this->mode.negative);
    else if constexpr (sizeof(Key) == 4) return bits ^ (Key(int(bits) >> 31) & Key(this->mode.negative));
    else return bits;
  }
  INLINE bool is_nan(Key bits) const { return sizeof(Key) >= 4 && (bits & ~Key(0) >> 1) > Key(this->mode.infinity); }
};

// An extremum and where it is within a piece. The left operand wins ties, so this alone
// of the algebras does not commute.
template <class Format> struct Located : Extremum<Format> {
  using Base = Extremum<Format>;
  using Key = typename Base::Key;
  struct Partial {
    Key key;
    u32 index;
  };
  using Wire = Pair;
  static constexpr Form form = Form::located;

  INLINE Partial identity() const { return {Base::identity(), 0}; }
  INLINE Partial locate(Key key, u32 index) const {
    Key floor = this->mode.floor;
    return {key < floor ? floor : key, index};  // so that all NaNs tie
  }
  INLINE Partial merge(Partial left, Partial right) const {
    bool better = right.key < left.key;
    return {better ? right.key : left.key, better ? right.index : left.index};
  }
  INLINE Pair to_wire(Partial total, u64 first) const {
    Key bits = bits_as<Key>(Base::to_wire(total.key, 0));
    return {bits, this->mode.ignore_nan && this->is_nan(bits) ? -1 : i64(first + total.index)};
  }
};

template <class Format, class Count = u32> struct Mean : Algebra<Format> {
  using Elem = typename Format::Elem;
  using Acc = typename Format::Acc;
  struct Partial {
    Acc sum;
    Count count;
  };
  using Wire = Pair;

  INLINE Partial identity() const { return {-Acc(0), 0}; }
  INLINE Partial lift(Elem elem) const {
    Acc x = Format::widen(elem);
    bool ignored = x != x && this->mode.ignore_nan;
    return {ignored ? Acc(0) : x, !ignored};
  }
  INLINE Partial merge(Partial left, Partial right) const { return {left.sum + right.sum, left.count + right.count}; }
  INLINE Elem finish(Partial total) const { return Format::narrow(Acc(double(total.sum) / total.count)); }
  INLINE Pair to_wire(Partial total, u64) const { return {bits_as<typename Format::Bits>(total.sum), i64(total.count)}; }
};
