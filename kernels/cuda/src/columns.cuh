// The shapes in which a thread walks down a column: Combine and its prefixes, whose
// leaves are buffers, and Rows, whose leaves are rows of one buffer.
#pragma once
#include "shapes.cuh"
#include "tree.cuh"

constexpr int column_threads = 256;
constexpr int column_levels = 17;  // a column has at most 2^17 leaves

// The cover of a column so far, for V columns side by side.
template <class A, int V> struct Cover {
  using Totals = Packet<typename A::Partial, V>;
  const A &op;
  Totals *totals;
  int depth = 0;

  // Merges the last `count` totals onto the left of `right`.
  INLINE Totals join(int count, Totals right) const {
    KEEP_LOOP for (int i = depth - 1; i >= depth - count; i--) {
      UNROLL for (int v = 0; v < V; v++) right.at[v] = op.merge(totals[i].at[v], right.at[v]);
    }
    return right;
  }

  // Adds leaf i. If it is the last, this returns the column's total instead.
  INLINE Totals push(u32 i, Totals leaf, bool last) {
    int siblings = last ? depth : __ffs(~i) - 1;
    leaf = join(siblings, leaf);
    depth -= siblings;
    if (!last) totals[depth++] = leaf;
    return leaf;
  }
};

// Folds `count` leaves, of which it loads G at a time.
template <int G, int V, class A, class Load> INLINE auto fold_column(const A &op, u32 count, Load load_leaf) {
  typename Cover<A, V>::Totals stack[column_levels], total;
  Cover<A, V> cover{op, stack};
  KEEP_LOOP for (u32 first = 0; first < count; first += G) {
    Packet<typename A::Elem, V> elems[G];
    UNROLL for (int g = 0; g < G; g++) elems[g] = load_leaf(g == 0 ? first : min(first + g, count - 1));
    UNROLL for (int v = 0; v < V; v++) {
      Packet<typename A::Partial, G> leaves;
      UNROLL for (int g = 0; g < G; g++)
        leaves.at[g] = pick(g == 0 || first + g < count, op.lift(elems[g].at[v]), op.identity());
      total.at[v] = fold_packet(op, leaves);
    }
    total = cover.push(first / G, total, first + G >= count);
  }
  return total;
}

// The columns are `head` single elements, then `packets` aligned packets, then single
// elements up to `count`. A thread takes a packet or a single element.
struct CombineArgs {
  Mode mode;
  u64 count, head, packets;
  u32 srcs, dsts, exclusive, unused;
  Packet<u64, 2> empty;
  const u64 *table;  // of the sources, then the destinations, if `few` cannot hold them
  u64 few[32];

  // Choosing between the two addresses instead would copy `few` to local memory.
  template <class E> INLINE E *buffer(u32 i) const {
    u64 address = few[i % 32];
    if (table) address = __ldg(table + i);
    return (E *)address;
  }
};

template <class A, int V> INLINE auto finish_packet(const A &op, Packet<typename A::Partial, V> totals) {
  Packet<typename A::Elem, V> results;
  UNROLL for (int v = 0; v < V; v++) results.at[v] = op.finish(totals.at[v]);
  return results;
}

struct Combine {
  template <int V, class A> static INLINE void column(const A &op, const CombineArgs &args, u64 at) {
    using E = typename A::Elem;
    auto total = fold_column<2, V>(op, args.srcs, [&](u32 i) { return load<V>(args.buffer<E>(i) + at); });
    auto results = finish_packet(op, total);
    KEEP_LOOP for (u32 i = 0; i < args.dsts; i++) store(args.buffer<E>(args.srcs + i) + at, results);
  }
};

struct Prefixes {
  template <int V, class A> static INLINE void column(const A &op, const CombineArgs &args, u64 at) {
    using E = typename A::Elem;
    typename Cover<A, V>::Totals stack[column_levels], leaf;
    Cover<A, V> cover{op, stack};
    Packet<E, V> previous;
    UNROLL for (E &result : previous.at) result = bits_as<E>(args.empty);
    KEEP_LOOP for (u32 i = 0; i < args.srcs; i++) {
      auto elems = load<V>(args.buffer<E>(i) + at);
      UNROLL for (int v = 0; v < V; v++) leaf.at[v] = op.lift(elems.at[v]);
      auto results = finish_packet(op, cover.join(cover.depth, leaf));
      cover.push(i, leaf, false);
      store(args.buffer<E>(args.srcs + i) + at, pick(args.exclusive, previous, results));
      previous = results;
    }
  }
};

template <class Shape, class A, Speed speed> INLINE void each_column(const CombineArgs &args) {
  constexpr int wide = per_packet<typename A::Elem>, V = speed == Speed::compact ? 1 : wide < 8 ? wide : 8;
  DECLARE_TILE(V * column_threads);
  const A op{{args.mode}};
  u64 i = u64(blockIdx.x) * column_threads + threadIdx.x;
  if constexpr (V > 1) {
    if (i < args.packets) return Shape::template column<V>(op, args, args.head + i * V);
    i -= args.packets;
    if (i >= args.head) i += args.packets * V;
  }
  if (i < args.count) Shape::template column<1>(op, args, i);
}

// A block of threads takes `across` columns of one piece of the rows, and shares the
// piece's rows among the threads of a column.
struct RowsArgs {
  Mode mode;
  Pieces pieces;
  const char *rows;
  u64 stride;
  void *totals;  // by piece, then by column
  u32 width, across;
};

struct Share {
  u32 column, rows;  // no rows if the thread has nothing to read
  const char *first;

  INLINE Share(const RowsArgs &args, int elem_size) {
    Piece piece = args.pieces[blockIdx.y];
    int across_bits = __ffs(args.across) - 1;
    u32 each = max((u64(piece.length) << across_bits) / column_threads, 1ull), skipped = (threadIdx.x >> across_bits) * each;
    column = blockIdx.x * args.across + (threadIdx.x & (args.across - 1));
    rows = column < args.width && skipped < piece.length ? each : 0;
    first = args.rows + (piece.offset + skipped) * args.stride + u64(column) * elem_size;
  }
};

template <class A> INLINE void fold_rows(const RowsArgs &args) {
  using E = typename A::Elem;
  __shared__ typename A::Partial totals[column_threads];
  const A op{{args.mode}};
  Share share(args, sizeof(E));
  auto load_row = [&](u32 i) { return load<1>((const E *)(share.first + i * args.stride)); };
  auto total = share.rows ? fold_column<4, 1>(op, share.rows, load_row).at[0] : op.identity();
  KEEP_LOOP for (u32 bit = args.across; bit < column_threads; bit *= 2) {
    totals[threadIdx.x] = total;
    __syncthreads();
    total = op.merge(total, totals[threadIdx.x ^ bit]);
    __syncthreads();
  }
  if (threadIdx.x < args.across && share.rows)
    ((typename A::Wire *)args.totals)[blockIdx.y * args.width + share.column] = op.to_wire(total, 0);
}

#define COMBINE(name, A, speed) \
  KERNEL(column_threads) combine_##name(const CombineArgs args) { each_column<Combine, A, Speed::speed>(args); }
#define PREFIXES(name, A, speed) \
  KERNEL(column_threads) prefixes_##name(const CombineArgs args) { each_column<Prefixes, A, Speed::speed>(args); }
#define ROWS(name, A) \
  KERNEL(column_threads) rows_##name(const RowsArgs args) { fold_rows<A>(args); }
