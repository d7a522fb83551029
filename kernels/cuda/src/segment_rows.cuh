// Folds of segments of rows, in which a thread walks down one column. It takes two launches. The first
// totals the pieces that are followed by more of their segment; the second does the rest of each segment.
#pragma once
#include "columns.cuh"
#include "exact.cuh"
#include "segments.cuh"

struct SegmentRowsArgs {
  Mode mode;
  Segments segments;
  Results results;
  const void *src;
  Indices order;  // of the rows in src, if any
  void *totals;   // a row for each piece_length rows: that of the followed piece that starts among them
  u64 width, piece_length, is_first_launch;
};

// What one thread folds: the rows [first, end) of a column, after `earlier` pieces.
struct ColumnPiece {
  u64 unit, column, first, end, earlier, first_total;
  bool has_work;

  INLINE explicit ColumnPiece(const SegmentRowsArgs &args) {
    const Segments &segments = args.segments;
    u64 thread = u64(blockIdx.x) * column_threads + threadIdx.x;
    int bits = __ffsll(args.piece_length) - 1;
    unit = thread / args.width, column = thread - unit * args.width;
    has_work = unit < (args.is_first_launch ? segments.rows >> bits : segments.count);
    if (!has_work) return;
    u64 last = (unit + 1 << bits) - 1, segment = args.is_first_launch ? segments.holding(last) : unit;
    u64 start = segments.start(segment);
    end = segments.start(segment + 1);
    if (!args.is_first_launch) last = max(end, start + 1) - 1;
    earlier = last - start >> bits, first = start + (earlier << bits), first_total = (start >> bits) * args.width + column;
    if (!args.is_first_launch) return;
    has_work = first + args.piece_length < end;
    end = first + args.piece_length;
  }

  INLINE u64 place(const SegmentRowsArgs &args) const { return unit * args.width + column; }

  template <class E> INLINE const E *leaf(const SegmentRowsArgs &args, u32 i) const {
    u64 row = args.order.at ? args.order[first + i] : first + i;
    return (const E *)args.src + row * args.width + column;
  }
};

template <class A, int G> INLINE void fold_segment_rows(const SegmentRowsArgs &args) {
  using E = typename A::Elem;
  using Totals = typename Cover<A, 1>::Totals;
  const A op{{args.mode}};
  ColumnPiece piece(args);
  if (!piece.has_work) return;
  if (piece.first == piece.end) return args.results.put_empty<E>(piece.place(args));
  Totals total = fold_column<G, 1>(op, piece.end - piece.first, [&](u32 i) { return load<1>(piece.leaf<E>(args, i)); });
  Totals *totals = (Totals *)args.totals, stack[column_levels];
  if (args.is_first_launch) {
    totals[piece.place(args)] = total;
    return;
  }
  Cover<A, 1> cover{op, stack};
  KEEP_LOOP for (u32 i = 0; i < piece.earlier; i++) cover.push(i, totals[piece.first_total + i * args.width], false);
  args.results.put(op, piece.place(args), cover.join(cover.depth, total).at[0]);
}

// A piece's total is what it saw, and then its limbs, carried so that any number of them can be added.
template <class Format> INLINE void exact_segment_rows(const SegmentRowsArgs &args) {
  using Sum = Exact<Format, 1>;
  using E = typename Format::Elem;
  ColumnPiece piece(args);
  if (!piece.has_work) return;
  if (piece.first == piece.end) return args.results.put_empty<E>(piece.place(args));
  i64 limbs[Sum::limb_count];
  Sum sum(limbs);
  KEEP_LOOP for (u32 i = 0; i < piece.end - piece.first; i++) sum.add(*piece.leaf<E>(args, i));
  auto total = [&](u64 place) { return (i64 *)args.totals + place * (1 + Sum::limb_count); };
  if (args.is_first_launch) {
    i64 *mine = total(piece.place(args)), sign = sum.carry(1);
    limbs[Sum::limb_count - 1] += sign << 32;
    mine[0] = sum.saw;
    KEEP_LOOP for (int k = 0; k < Sum::limb_count; k++) mine[1 + k] = limbs[k];
    return;
  }
  KEEP_LOOP for (u32 i = 0; i < piece.earlier; i++) {
    const i64 *earlier = total(piece.first_total + i * args.width);
    sum.saw |= earlier[0];
    KEEP_LOOP for (int k = 0; k < Sum::limb_count; k++) limbs[k] += earlier[1 + k];
  }
  if (args.results.seeds) sum.add(((const E *)args.results.seeds)[piece.place(args)]);
  ((E *)args.results.dst)[piece.place(args)] = sum.finish();
}

#define EXACT_SEGMENT_ROWS(name, Format) \
  KERNEL(column_threads) segment_rows_##name(const SegmentRowsArgs args) { exact_segment_rows<Format>(args); }
#define SEGMENT_ROWS(name, A, speed)                                          \
  KERNEL(column_threads) segment_rows_##name(const SegmentRowsArgs args) {    \
    fold_segment_rows<A, Speed::speed == Speed::full ? 8 : 2>(args);          \
  }
