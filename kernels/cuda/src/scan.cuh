// Scan, in one pass. A prefix is its element with the totals of the blocks to its left
// merged on, smallest first: within a packet, then of lanes, rows, warps and tiles.
//
// Tiles are aligned in the leaves' numbering. Each publishes its total, and the last of
// every 32 publishes theirs, and so on up, so a tile rebuilds all the totals to its left
// from at most 31 slots a level. Tiles are handed out by a counter, so those waited for
// are always running or done.
//
// The leaves before `start` are stood in for by identities, with the total of each block
// of their cover in its last place. The same arithmetic then serves the first tile.
#pragma once
#include "shapes.cuh"
#include "tree.cuh"

struct ScanArgs {
  Mode mode;
  const void *src;
  void *dst;
  u64 start, end;  // the leaves at src
  u64 first_tile;  // of this launch; a long scan takes several
  u64 carried;     // bit b: the cover before start has a block of 2^b leaves
  u64 *slots;
  u32 *tickets;  // 0 between launches
  u32 tag, exclusive;
  Packet<u64, 2> empty;  // the first exclusive prefix, if nothing is carried
};

template <class A> struct ScanParams : ScanArgs {
  typename A::Wire carry[64];  // by bit
};

// Slots are rings: one of scan_ring for tiles, and one of a 32nd of that for each level
// above. The tag counts laps, and a launch is shorter than one.
constexpr u32 scan_ring = 1 << 16;
constexpr int scan_levels = 12;

template <class A, int K, int WARPS> struct Scan {
  using E = typename A::Elem;
  using P = typename A::Partial;
  static constexpr int V = per_packet<E>, strip_length = 32 * K * V, tile_length = WARPS * strip_length;
  struct alignas(16) Lifted : Packet<P, V> {};

  const ScanParams<A> &args;
  const A op;
  Packet<P, V> rows[K];  // this lane's part of the warp's strip
  P before;              // the prefix just before the strip

  INLINE void run() {
    __shared__ Lifted staging[WARPS][32 * K];
    __shared__ P strip_totals[WARPS], lefts[64];
    __shared__ u32 ticket;
    DECLARE_TILE(tile_length);

    if (threadIdx.x == 0) ticket = atomicInc(args.tickets, gridDim.x - 1);
    __syncthreads();
    u64 tile = args.first_tile + ticket, first = tile * tile_length + warp_id() * strip_length;
    load_strip(first, staging[warp_id()]);

    // Others wait for the total, so it goes out before any prefix is worked on.
    Packet<P, K> totals;
    UNROLL for (int k = 0; k < K; k++) totals.at[k] = scan_packet(rows[k]);
    P total = fold_warp(op, totals);
    if (lane_id() == 0) strip_totals[warp_id()] = total;
    __syncthreads();
    total = strip_totals[lane_id() % WARPS];
    if (warp_id() == WARPS - 1) publish_tile(tile, fold_lanes(op, total, WARPS));

    scan_strip(totals);
    before = op.identity();
    KEEP_LOOP for (int bit = 1; bit < WARPS; bit *= 2) {
      P other = from_sibling(total, bit), left = from_lane(other, warp_id());
      total = op.merge(total, other);
      if (warp_id() & bit) prepend(left);
    }

    gather_lefts(tile, lefts);
    __syncthreads();
    P joined = op.identity();
    KEEP_LOOP for (int i = 0, count = __popcll(tile); i < count; i++) {
      if constexpr (A::exact) joined = op.merge(lefts[i], joined);
      else prepend(lefts[i]);
    }
    if constexpr (A::exact) prepend(joined);

    if (args.exclusive) shift_right();
    store_strip(first, staging[warp_id()]);
  }

  INLINE bool moves_in_packets(u64 first, const E *strip) const {
    return first >= args.start && first + strip_length <= args.end && packet_aligned(strip);
  }

  // Where a leaf falls in the strip that starts at `first`, or the nearer end.
  static INLINE int place(u64 leaf, u64 first) { return leaf < first ? 0 : min(leaf - first, u64(strip_length)); }

  // Ragged and unaligned strips go through shared memory, an element at a time.
  INLINE void load_strip(u64 first, Lifted *staging) {
    const E *strip = (const E *)args.src + i64(first - args.start);
    if (moves_in_packets(first, strip)) {
      Packet<E, V> elems[K];
      UNROLL for (int k = 0; k < K; k++) elems[k] = load<V>(strip + lane_id() * V + 32 * V * k);
      UNROLL for (int k = 0; k < K; k++) {
        UNROLL for (int v = 0; v < V; v++) rows[k].at[v] = op.lift(elems[k].at[v]);
      }
      return;
    }
    int lo = place(args.start, first), hi = place(args.end, first);
    constexpr int batch = K * V < 16 ? 2 : K < 16 ? 8 : K * V / 2;
    KEEP_LOOP for (int i = lane_id(); i < strip_length; i += 32 * batch) {
      E elems[batch];
      UNROLL for (int j = 0; j < batch; j++) {
        int at = i + 32 * j;
        elems[j] = *(u32(at - lo) < hi - lo ? strip + at : (const E *)args.src);
      }
      UNROLL for (int j = 0; j < batch; j++) {
        int at = i + 32 * j;
        staged(staging, at) = pick(u32(at - lo) < hi - lo, op.lift(elems[j]), op.identity());
      }
    }
    __syncwarp();
    u64 last = (args.start >> lane_id() << lane_id()) - 1 - first;
    if (args.carried >> lane_id() & 1 && last < strip_length) staged(staging, last) = op.from_wire(args.carry[lane_id()]);
    __syncwarp();
    UNROLL for (int k = 0; k < K; k++) rows[k] = Lifted(staging[32 * k + lane_id()]);
  }

  INLINE void store_strip(u64 first, Lifted *staging) const {
    E *strip = (E *)args.dst + i64(first - args.start);
    bool starts_empty = args.exclusive && !args.carried && first <= args.start;
    if (moves_in_packets(first, strip) && !starts_empty) {
      UNROLL for (int k = 0; k < K; k++) {
        Packet<E, V> elems;
        UNROLL for (int v = 0; v < V; v++) elems.at[v] = op.finish(rows[k].at[v]);
        store(strip + lane_id() * V + 32 * V * k, elems);
      }
      return;
    }
    UNROLL for (int k = 0; k < K; k++) staging[32 * k + lane_id()] = Lifted{rows[k]};
    __syncwarp();
    int lo = place(args.start, first), hi = place(args.end, first);
    constexpr int batch = K < 16 ? 1 : 8;
    KEEP_LOOP for (int i = lane_id(); i < hi; i += 32 * batch) {
      E elems[batch];
      UNROLL for (int j = 0; j < batch; j++) elems[j] = op.finish(staged(staging, i + 32 * j));
      UNROLL for (int j = 0; j < batch; j++) {
        if (u32(i + 32 * j - lo) < hi - lo) strip[i + 32 * j] = elems[j];
      }
    }
    if (starts_empty && lo < hi && lane_id() == lo % 32) strip[lo] = bits_as<E>(args.empty);
  }

  static INLINE P &staged(Lifted *staging, u32 at) { return staging[at / V].at[at % V]; }

  INLINE void prepend(P left, Packet<P, V> &row) const {
    UNROLL for (P &prefix : row.at) prefix = op.merge(left, prefix);
  }

  INLINE void prepend(P left) {
    UNROLL for (auto &row : rows) prepend(left, row);
    before = op.merge(left, before);
  }

  INLINE P scan_packet(Packet<P, V> &row) const {
    UNROLL for (int bit = 1; bit < V; bit *= 2) {
      UNROLL for (int v = 0; v < V; v++) {
        if (v & bit) row.at[v] = op.merge(row.at[(v & ~(bit - 1)) - 1], row.at[v]);
      }
    }
    return row.at[V - 1];
  }

  // Turns prefixes of packets, whose totals are given, into prefixes of the strip.
  INLINE void scan_strip(Packet<P, K> totals) {
    KEEP_LOOP for (int bit = 1; bit < 32; bit *= 2) {
      UNROLL for (int k = 0; k < K; k++) {
        P other = from_sibling(totals.at[k], bit);
        prepend(pick(lane_id() & bit, other, op.identity()), rows[k]);
        totals.at[k] = op.merge(totals.at[k], other);
      }
    }
    UNROLL for (int bit = 1; bit < K; bit *= 2) {
      UNROLL for (int k = 0; k < K; k++) {
        if (k & bit) prepend(totals.at[k & ~(2 * bit - 1)], rows[k]);
      }
      UNROLL for (int k = 0; k < K; k += 2 * bit) totals.at[k] = op.merge(totals.at[k], totals.at[k + bit]);
    }
  }

  INLINE void shift_right() {
    P carried = before;
    UNROLL for (auto &row : rows) {
      P neighbour = from_lane(row.at[V - 1], lane_id() + 31);
      UNROLL for (int v = V - 1; v > 0; v--) row.at[v] = row.at[v - 1];
      row.at[0] = pick(lane_id() == 0, carried, neighbour);
      carried = neighbour;
    }
  }

  // A group is 32^level tiles.
  static INLINE u64 tile_after(int level, u64 group) { return (group + 1) << 5 * level; }
  INLINE u32 tag(int level, u64 group) const { return args.tag + u32((tile_after(level, group) - 1) / scan_ring); }
  INLINE u64 *slot(int level, u64 group) const {
    constexpr u32 upper_ring = scan_ring / 32;
    u32 at = level == 0 ? u32(group) % scan_ring : scan_ring + (level - 1) * upper_ring + u32(group) % upper_ring;
    return args.slots + at * (words_in<P> < 4 ? 4 : words_in<P>);  // a cache sector each
  }

  INLINE P group_total(int level, u64 group) const {
    u64 end = tile_after(level, group) * tile_length;
    if (end > args.start) return await<P>(slot(level, group), tag(level, group));
    int bit = __ffsll(end) - 1;
    bool ends_block = args.start >> bit == end >> bit && args.carried >> bit & 1;
    return pick(ends_block, op.from_wire(args.carry[bit]), op.identity());
  }

  INLINE void publish_tile(u64 group, P total) const {
    KEEP_LOOP for (int level = 0;; level++, group /= 32) {
      if (lane_id() == 0) publish(slot(level, group), total, tag(level, group));
      if (group % 32 != 31) return;
      if (lane_id() < 31) total = group_total(level, group - 31 + lane_id());
      total = fold_lanes(op, total);
    }
  }

  // Writes the totals of the blocks of tiles before `tile`, smallest first. A warp takes
  // a level.
  INLINE void gather_lefts(u64 tile, P *lefts) const {
    KEEP_LOOP for (int level = warp_id(); level < scan_levels && tile >> 5 * level != 0; level += WARPS) {
      u64 group = tile >> 5 * level;
      int mine = group % 32;
      P total = op.identity();
      if (lane_id() < mine) total = group_total(level, group - mine + lane_id());
      P *next = lefts + __popcll(tile) - __popcll(group);
      KEEP_LOOP for (int bit = 1; bit <= mine; bit *= 2) {
        P other = from_sibling(total, bit);
        if (lane_id() == mine && mine & bit) *next++ = other;
        total = op.merge(total, other);
      }
    }
  }
};

#define SCAN(name, A, speed)                                                                     \
  using name##_shape = ScanShape<A, Speed::speed>;                                               \
  KERNEL(32 * name##_shape::warps, name##_shape::blocks) scan_##name(const ScanParams<A> args) { \
    Scan<A, name##_shape::rows, name##_shape::warps>{args, {{args.mode}}}.run();                 \
  }
