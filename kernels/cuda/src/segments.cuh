// What the kernels on segments share: where segments start, and what becomes of a total.
#pragma once
#include "shapes.cuh"
#include "tree.cuh"

// Unsigned words of 32 or 64 bits.
struct Indices {
  const void *at;
  u64 wide;
  INLINE u64 operator[](u64 i) const { return wide ? __ldg((const u64 *)at + i) : __ldg((const u32 *)at + i); }
};

struct Segments {
  Indices offsets;  // none if the segments have one length
  u64 first, length, count, rows;

  INLINE u64 start(u64 segment) const { return offsets.at ? offsets[segment] - first : segment * length; }

  // The segment that holds a row, which is known to be from lo to hi.
  INLINE u64 search(u64 row, u64 lo, u64 hi) const {
    KEEP_LOOP while (lo < hi) {
      u64 middle = (lo + hi + 1) / 2;
      if (offsets[middle] - first <= row) lo = middle;
      else hi = middle - 1;
    }
    return lo;
  }

  INLINE u64 holding(u64 row) const { return offsets.at ? search(row, 0, count - 1) : row / length; }
};

// A segment is cut into pieces of one length, from its start on, and so into blocks of its tree.
// A cut is where a piece starts.
struct Cut {
  u64 row, segment, segment_start;
};

// Tile t is the pieces that start from row t·stride to the next tile's. Cut 2t is its first piece,
// and cut 2t+1 its last. Past the end, both are the end.
INLINE Cut find_cut(const Segments &segments, u64 number, u32 stride, u32 piece) {
  if (number == 0) return {0, 0, 0};  // before any empty segments
  u64 edge = (number + 1) / 2 * stride;
  if (number / 2 * stride >= segments.rows) return {segments.rows, segments.count, segments.rows};
  u64 row = number % 2 ? min(edge, segments.rows) - 1 : edge;
  u64 segment = segments.holding(row), start = segments.start(segment), end = segments.start(segment + 1);
  u64 cut = start + ((row - start + (number % 2 ? 0 : piece - 1)) & -u64(piece));
  if (cut >= end) return {end, segment + 1, end};
  return {cut, segment, start};
}

struct Results {
  void *dst;
  const void *seeds;
  Packet<u64, 2> empty;
  u64 partials;

  template <class A> INLINE void put(const A &op, u64 at, typename A::Partial total) const {
    using E = typename A::Elem;
    if (seeds) total = op.merge(op.lift(((const E *)seeds)[at]), total);
    if (!A::exact && partials) ((typename A::Wire *)dst)[at] = op.to_wire(total, 0);
    else ((E *)dst)[at] = op.finish(total);
  }

  template <class E> INLINE void put_empty(u64 at) const { ((E *)dst)[at] = bits_as<E>(empty); }
};
