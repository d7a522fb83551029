// Fold: each block of threads totals one piece and publishes it straight to the host,
// which merges the totals into a cover while later blocks still run.
#pragma once
#include "shapes.cuh"
#include "tree.cuh"

struct FoldArgs {
  Mode mode;
  Pieces pieces;
  u64 leaf;  // the index of x[0], for locations
  const void *x, *y;
  u64 *slots;
  u32 tag, unused;
};

constexpr int fold_threads = 256;
constexpr int fold_strips = 256;  // the most in a piece; a strip is what a warp loads at once
constexpr int loose_rows = 8;     // in a strip that is read one element at a time

// Totals each strip of K rows of 32 packets of V elements, and returns their number.
// Only with V = 1 may the piece be unaligned or shorter than a strip.
template <int K, int V, class A, class E, class P>
INLINE u32 fold_each_strip(const A &op, const E *x, const E *y, u32 length, P *totals) {
  constexpr u32 strip_length = 32 * K * V;
  u32 strips = (length + strip_length - 1) / strip_length;
  KEEP_LOOP for (u32 strip = warp_id(); strip < strips; strip += fold_threads / 32) {
    u32 first = strip * strip_length + lane_id() * V;
    Packet<E, V> xs[K], ys[K];
    UNROLL for (int k = 0; k < K; k++) {
      // Past the end, reload an element: a branch would make the loads wait in turn.
      u64 at = V == 1 ? (first + 32 * k) & (length - 1) : u64(first) + 32 * V * k;
      xs[k] = load<V>(x + at);
      if constexpr (A::form == Form::dot) ys[k] = load<V>(y + at);
    }
    Packet<P, K> rows;
    UNROLL for (int k = 0; k < K; k++) {
      u32 at = first + 32 * V * k;
      Packet<P, V> leaves;
      UNROLL for (int v = 0; v < V; v++) {
        if constexpr (A::form == Form::dot) leaves.at[v] = op.lift(xs[k].at[v], ys[k].at[v]);
        else if constexpr (A::form == Form::located) leaves.at[v] = op.lift(xs[k].at[v], at + v);
        else leaves.at[v] = op.lift(xs[k].at[v]);
      }
      rows.at[k] = pick(V > 1 || at < length, fold_packet(op, leaves), op.identity());
    }
    P total = fold_warp(op, rows);
    if (lane_id() == 0) totals[strip] = total;
  }
  return strips;
}

template <class A, Speed speed> INLINE void fold(const FoldArgs &args) {
  using E = typename A::Elem;
  using P = typename A::Partial;
  constexpr int V = per_packet<E>, K = fold_strip_rows(sizeof(E), A::form == Form::dot);
  __shared__ P totals[fold_strips];
  DECLARE_TILE(fold_strips * 32 * loose_rows);

  const A op{{args.mode}};
  Piece piece = args.pieces[blockIdx.x];
  const E *x = (const E *)args.x + piece.offset, *y = (const E *)args.y + piece.offset;
  u32 strips = 0;
  if constexpr (speed == Speed::full) {
    if (piece.length >= 32 * K * V && packet_aligned(x) && (A::form != Form::dot || packet_aligned(y)))
      strips = fold_each_strip<K, V>(op, x, y, piece.length, totals);
  }
  if (strips == 0) strips = fold_each_strip<loose_rows, 1>(op, x, y, piece.length, totals);

  if (threadIdx.x >= strips) totals[threadIdx.x] = op.identity();
  __syncthreads();
  if (warp_id() > 0) return;
  P total = fold_lanes(op, fold_packet(op, ((Packet<P, fold_strips / 32> *)totals)[lane_id()]));
  auto wire = op.to_wire(total, args.leaf + piece.offset);
  if (lane_id() == 0) publish(args.slots + blockIdx.x * words_in<decltype(wire)>, wire, args.tag);
}

#define FOLD(name, A, speed) \
  KERNEL(fold_threads) fold_##name(const FoldArgs args) { fold<A, Speed::speed>(args); }
