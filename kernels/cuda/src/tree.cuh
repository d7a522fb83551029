// The tree within a thread, within a warp, and between blocks of threads.
#pragma once
#include "algebra.cuh"

#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")

constexpr u32 all_lanes = 0xffffffff;

INLINE int lane_id() { return threadIdx.x % 32; }
INLINE int warp_id() { return threadIdx.x / 32; }

template <class T> constexpr int words_in = (sizeof(T) + 3) / 4;
template <class T> using Words = Packet<u32, words_in<T>>;

template <class T> INLINE T from_lane(T value, int lane) {
  auto words = bits_as<Words<T>>(value);
  UNROLL for (u32 &word : words.at) word = __shfl_sync(all_lanes, word, lane);
  return bits_as<T>(words);
}

// The value of the lane whose number differs from this one's in `bit`.
template <class T> INLINE T from_sibling(T value, int bit) {
  auto words = bits_as<Words<T>>(value);
  UNROLL for (u32 &word : words.at) word = __shfl_xor_sync(all_lanes, word, bit);
  return bits_as<T>(words);
}

template <class T> INLINE T pick(bool first, T a, T b) { return first ? a : b; }

template <class A, class P, int N> INLINE P fold_packet(const A &op, Packet<P, N> v) {
  UNROLL for (int d = 1; d < N; d *= 2) {
    UNROLL for (int i = 0; i < N; i += 2 * d) v.at[i] = op.merge(v.at[i], v.at[i + d]);
  }
  return v.at[0];
}

template <class A, class P> INLINE P merge_siblings(const A &op, P mine, P other, int bit) {
  if constexpr (A::form != Form::located) return op.merge(mine, other);
  bool right = lane_id() & bit;
  return op.merge(pick(right, other, mine), pick(right, mine, other));
}

// Folds the first `lanes` lanes' values. Each of them gets the total.
template <class A, class P> INLINE P fold_lanes(const A &op, P total, int lanes = 32) {
  KEEP_LOOP for (int bit = 1; bit < lanes; bit *= 2) total = merge_siblings(op, total, from_sibling(total, bit), bit);
  return total;
}

// Folds K rows of 32 values, a column to a lane, in row order. Each lane gets the total.
// Siblings swap half their rows at every level, which takes K+4 shuffles and not 5K.
// That leaves the row's number in the low bits of the lane's, to be folded last.
template <class A, class P, int K> INLINE P fold_warp(const A &op, Packet<P, K> rows) {
  UNROLL for (int bit = 1; bit < K; bit *= 2) {
    bool right = lane_id() & bit;
    UNROLL for (int k = 0; k < K; k += 2 * bit) {
      P kept = pick(right, rows.at[k + bit], rows.at[k]), sent = pick(right, rows.at[k], rows.at[k + bit]);
      rows.at[k] = merge_siblings(op, kept, from_sibling(sent, bit), bit);
    }
  }
  P total = rows.at[0];
  UNROLL for (int bit = K; bit < 32; bit *= 2) total = merge_siblings(op, total, from_sibling(total, bit), bit);
  return fold_lanes(op, total, K);
}

// A slot hands a total to another block or to the host, with no fence: each 32 bits of
// it are stored beside a tag, in one atomic write. The reader waits for the tags.
template <class T> INLINE void publish(volatile u64 *slot, T total, u32 tag) {
  auto words = bits_as<Words<T>>(total);
  UNROLL for (int i = 0; i < words_in<T>; i++) slot[i] = u64(tag) << 32 | words.at[i];
}

template <class T> INLINE T await(const volatile u64 *slot, u32 tag) {
  Words<T> words;
  for (bool ready = false; !ready;) {
    ready = true;
    UNROLL for (int i = 0; i < words_in<T>; i++) {
      u64 tagged = slot[i];
      words.at[i] = u32(tagged);
      ready &= u32(tagged >> 32) == tag;
    }
  }
  return bits_as<T>(words);
}

// A piece is a block of the tree, as an offset from the first leaf of a launch.
struct Piece {
  u64 offset;
  u32 length;
};

// The leaves [start, start+count) cut into blocks of at most `length`: `head` short ones,
// then `whole` full ones from offset `body`, then short ones again.
struct Pieces {
  u64 start, count, body;
  u32 length, head, whole, unused;

  INLINE Piece operator[](u32 i) const {
    if (i - head < whole) return {body + u64(i - head) * length, length};
    u64 offset = 0;
    if (i >= head) offset = body + u64(whole) * length, i -= head + whole;
    KEEP_LOOP for (;; i--) {
      u32 at = start + offset, fits = 0x80000000u >> __clz(u32(min(count - offset, u64(length))));
      u32 block = (at | fits) & -(at | fits);
      if (i == 0) return {offset, block};
      offset += block;
    }
  }
};
