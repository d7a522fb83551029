// Fold: up to 32 blocks of threads share a piece, and each totals one part of it. The last
// to finish folds the parts and publishes the piece's total straight to the host, which
// merges totals into a cover while later blocks still run.
#pragma once
#include "shapes.cuh"
#include "tree.cuh"

struct FoldArgs {
  Mode mode;
  Pieces pieces;
  u64 leaf;  // the index of x[0], for locations
  const void *x, *y;
  u64 *totals;    // a slot on the host for each piece
  u64 *slots;     // one for each block of threads
  u32 *arrivals;  // a count for each piece; 0 between launches
  u32 tag, part_bits;  // a full piece has 2^part_bits parts
};

constexpr int fold_threads = 256;
constexpr int fold_strips = 256;  // the most in a part; a strip is what a warp loads at once
constexpr int loose_rows = 8;     // in a strip that is read one element at a time

// Folds a packet whose first element has that index. A location is only that of the
// packet, until locate_in_packet.
template <class A, class E, int V> INLINE auto fold_elements(const A &op, Packet<E, V> x, Packet<E, V> y, u32 index) {
  Packet<decltype(op.lift(E{})), V> leaves;
  UNROLL for (int v = 0; v < V; v++) {
    if constexpr (A::form == Form::dot) leaves.at[v] = op.product(x.at[v], y.at[v]);
    else leaves.at[v] = op.lift(x.at[v]);
  }
  if constexpr (A::form == Form::located) return op.locate(fold_packet<typename A::Base>(op, leaves), index);
  else return fold_packet(op, leaves);
}

template <class A, class E, class P> INLINE P locate_in_packet(const A &op, P total, const E *piece, u32 length) {
  P mine = op.locate(op.lift(piece[min(total.index + lane_id(), length - 1)]), 0);
  total.index += __ffs(__ballot_sync(all_lanes, mine.key == total.key)) - 1;
  return total;
}

// Totals each strip of K rows of 32 packets of V elements, and returns their number.
// Only with V = 1 may the part be unaligned or shorter than a strip.
template <int K, int V, class A, class E, class P>
INLINE u32 fold_each_strip(const A &op, const E *x, const E *y, u32 index, u32 length, P *totals) {
  constexpr u32 strip_length = 32 * K * V;
  u32 strips = (length + strip_length - 1) / strip_length;
  KEEP_LOOP for (u32 strip = warp_id(); strip < strips; strip += fold_threads / 32) {
    u32 first = strip * strip_length + lane_id() * V;
    Packet<E, V> xs[K], ys[K] = {};
    UNROLL for (int k = 0; k < K; k++) {
      // Past the end, reload an element: a branch would make the loads wait in turn.
      u64 at = V == 1 ? (first + 32 * k) & (length - 1) : u64(first) + 32 * V * k;
      xs[k] = load<V>(x + at);
      if constexpr (A::form == Form::dot) ys[k] = load<V>(y + at);
    }
    Packet<P, K> rows;
    UNROLL for (int k = 0; k < K; k++) {
      u32 at = first + 32 * V * k;
      rows.at[k] = pick(V > 1 || at < length, fold_elements(op, xs[k], ys[k], index + at), op.identity());
    }
    P total = fold_warp(op, rows);
    if (lane_id() == 0) totals[strip] = total;
  }
  return strips;
}

template <class A, Speed speed> INLINE void fold(const FoldArgs &args) {
  using E = typename A::Elem;
  using P = typename A::Partial;
  constexpr int V = per_packet<E>, K = fold_strip_rows<E, A::form == Form::dot>;
  __shared__ P totals[fold_strips];
  DECLARE_TILE(fold_strips * 32 * loose_rows);

  const A op{{args.mode}};
  u32 number = blockIdx.x >> args.part_bits, part = blockIdx.x - (number << args.part_bits);
  Piece piece = args.pieces[number];
  u32 length = min(piece.length, args.pieces.length >> args.part_bits), index = part * length;
  if (index >= piece.length) return;

  const E *x = (const E *)args.x + piece.offset + index, *y = (const E *)args.y + piece.offset + index;
  u32 strips = 0;
  if constexpr (speed == Speed::full) {
    if (length >= 32 * K * V && packet_aligned(x) && (A::form != Form::dot || packet_aligned(y)))
      strips = fold_each_strip<K, V>(op, x, y, index, length, totals);
  }
  if (strips == 0) strips = fold_each_strip<loose_rows, 1>(op, x, y, index, length, totals);

  if (threadIdx.x >= strips) totals[threadIdx.x] = op.identity();
  __syncthreads();
  if (warp_id() > 0) return;
  P total = fold_lanes(op, fold_packet(op, ((Packet<P, fold_strips / 32> *)totals)[lane_id()]));

  if (u32 parts = piece.length >> (__ffs(length) - 1); parts > 1) {
    u64 *slots = args.slots + (blockIdx.x - part) * words_in<P>;
    u32 earlier = 0;
    if (lane_id() == 0) {
      publish(slots + part * words_in<P>, total, args.tag);
      earlier = atomicInc(args.arrivals + number, parts - 1);
    }
    if (from_lane(earlier, 0) != parts - 1) return;
    total = fold_lanes(op, await<P>(slots + (lane_id() & (parts - 1)) * words_in<P>, args.tag), parts);
  }
  if constexpr (A::form == Form::located) total = locate_in_packet(op, total, x - index, piece.length);
  auto wire = op.to_wire(total, args.leaf + piece.offset);
  if (lane_id() == 0) publish(args.totals + number * words_in<decltype(wire)>, wire, args.tag);
}

#define FOLD(name, A, speed) \
  KERNEL(fold_threads) fold_##name(const FoldArgs args) { fold<A, Speed::speed>(args); }
