// Folds and scans of segments of any lengths, in one pass, at a speed that does not depend on them.
//
// A block of threads takes a tile of pieces, in one or two batches that fit shared memory. Pieces
// are cut again, into chunks of W, and each thread takes the chunks that start in its W rows. Only
// the first of those can continue a segment, and only the last can be followed by more of its own.
//
// The totals of followed chunks are merged upwards in place, until that of chunk k stands for the
// largest block that ends with it. A chunk then finds the blocks to its left by the bits of k. Pieces
// do the same across tiles, through slots, as the tiles of a plain scan do. A segment's total is its
// last prefix, so a fold only leaves the other prefixes out.
#pragma once
#include "fold.cuh"
#include "segments.cuh"

struct SegmentArgs {
  Mode mode;
  Segments segments;
  Results results;
  const void *src;
  const Cut *cuts;  // none if the segments have one length
  u32 *tickets;     // 0; none if no segment has several pieces, so that no tile waits
  u64 *slots;       // zeros: one for each tile, then a 32nd as many for each level above
  u32 stride, exclusive;
};

constexpr int segment_threads = fold_threads;

template <class A, int W, bool scans, Speed speed> struct SegmentTile {
  using E = typename A::Elem;
  using P = typename A::Partial;
  using Chunk = Packet<P, W>;
  static constexpr int piece_length = W * segment_threads;

  // Threads read W rows apart. A gap after each 128 bytes spreads that over the banks.
  static __host__ __device__ constexpr u32 padded(u32 row) {
    return row + row / (128 / sizeof(E)) * (sizeof(E) < 4 ? 4 / sizeof(E) : 1);
  }

  struct Shared {
    E rows[padded(piece_length + W)];
    P totals[segment_threads], lefts[40];
    Cut cuts[3];
  };

  // A chunk of the batch.
  struct Place {
    u64 segment;
    int row, length, number;  // within its piece
  };

  const SegmentArgs &args;
  const A op;
  Shared &shared;
  u32 tile;

  INLINE void run() {
    __shared__ u32 ticket;
    DECLARE_TILE(piece_length);
    if (warp_id() == 0) {
      u32 next = args.tickets && lane_id() == 0 ? atomicAdd(args.tickets, 1) : blockIdx.x;
      next = from_lane(next, 0);
      if (lane_id() == 0) ticket = next;
      u64 number = 2ull * next + lane_id();
      if (lane_id() < 3) shared.cuts[lane_id()] = args.cuts ? args.cuts[number] : find_equal_cut(number);
    }
    __syncthreads();
    tile = ticket;

    // The last piece goes first, since other tiles may wait for it.
    int from = shared.cuts[2].row - shared.cuts[0].row > piece_length;
    KEEP_LOOP for (int to = 2; from >= 0; to = from--) {
      if (to < 2) __syncthreads();
      if (shared.cuts[from].row < shared.cuts[to].row) take_batch(shared.cuts[from], shared.cuts[to]);
    }
    if (!scans && args.cuts) put_empties();
  }

  INLINE Cut find_equal_cut(u64 number) const {
    Segments equal = args.segments;
    equal.offsets.at = nullptr;
    return find_cut(equal, number, args.stride, piece_length);
  }

  INLINE void put_empties() const {
    u64 first = tile == 0 ? 0 : shared.cuts[0].segment;
    KEEP_LOOP for (u64 segment = first + threadIdx.x; segment < shared.cuts[2].segment; segment += segment_threads) {
      if (args.segments.offsets[segment] == args.segments.offsets[segment + 1]) args.results.put_empty<E>(segment);
    }
  }

  INLINE void take_batch(const Cut from, const Cut to) const {
    int length = to.row - from.row;
    u32 piece = (from.row - from.segment_start) / piece_length;  // of the batch's first segment
    bool is_followed = to.segment_start < to.row;                // the batch is then one whole piece
    const E *src = (const E *)args.src + from.row;
    if constexpr (!scans && speed == Speed::full) {
      bool is_one_piece = length == piece_length && to.segment == from.segment + !is_followed;
      if (is_one_piece && packet_aligned(src)) return fold_piece(src, from.segment, piece, is_followed);
    }

    E loaded[W];
    UNROLL for (int i = 0; i < W; i++) loaded[i] = src[min(i * segment_threads + int(threadIdx.x), length - 1)];
    UNROLL for (int i = 0; i < W; i++) shared.rows[padded(threadIdx.x) + padded(i * segment_threads)] = loaded[i];

    // Where a segment starts within the batch, or the nearer end. One that goes on ends just past it.
    auto local_start = [&](u64 segment) {
      return int(min(max(args.segments.start(segment), from.row) - from.row, u64(length + 1)));
    };
    int window = threadIdx.x * W, window_end = min(window + W, length);
    u64 last = min(to.segment, args.segments.count - 1);
    u64 segment = holding(from, last, min(window, length - 1));
    int start = local_start(segment), end = local_start(segment + 1);
    int row = start + ((window - start + W - 1) & -W);
    __syncthreads();

    Place waiting{0, 0, 0, 0};  // the chunk that needs what is to its left
    Packet<P, scans ? W : 1> kept;
    int followed = -1;
    P total = op.identity();
    KEEP_LOOP for (; min(row, end) < window_end; row += W) {
      if (row >= end) {
        row = start = end;
        end = local_start(++segment + 1);
        if (end == start) {
          segment = args.segments.search(from.row + row, segment, last);
          end = local_start(segment + 1);
        }
      }
      Place place{segment, row, min(end - row, W), (row - start) / W};
      bool continues = row > start || start == 0 && piece > 0;
      Chunk chunk = read(place);
      if constexpr (scans) {
        total = scan_chunk(chunk);
        if (continues) waiting = place, kept = chunk;
        else write(place, chunk, true);
      } else {
        total = fold_packet(op, chunk);
        if (row + W >= end && continues) waiting = place, kept.at[0] = total;
        if (row + W >= end && !continues) args.results.put(op, segment, total);
      }
      if (row + W < end) followed = place.number;
    }

    merge_upwards(followed, total);
    if (is_followed || piece > 0) {
      if (warp_id() == 0) look_back(piece, is_followed, shared.totals[segment_threads - 1], scans || !is_followed);
      __syncthreads();
    }
    if (waiting.length > 0) {
      int k = waiting.number, lefts = waiting.row == k * W ? __popc(piece) : 0;
      KEEP_LOOP for (int rest = k, i = 0; rest > 0 || i < lefts; rest &= rest - 1) {
        P left = *(rest > 0 ? &shared.totals[threadIdx.x - (k - rest) - 1] : &shared.lefts[i++]);
        UNROLL for (P &prefix : kept.at) prefix = op.merge(left, prefix);
      }
      if constexpr (scans) write(waiting, kept, false);
      else args.results.put(op, waiting.segment, kept.at[0]);
    }
    if constexpr (scans) {
      __syncthreads();
      E *dst = (E *)args.results.dst + from.row + threadIdx.x;
      UNROLL for (int i = 0; i < W; i++) {
        E result = shared.rows[padded(threadIdx.x) + padded(i * segment_threads)];
        if (i * segment_threads + int(threadIdx.x) < length) dst[i * segment_threads] = result;
      }
    }
  }

  // The segment that holds a row of the batch.
  INLINE u64 holding(const Cut &from, u64 last, u32 row) const {
    const Segments &segments = args.segments;
    if (segments.offsets.at) return segments.search(from.row + row, from.segment, last);
    u64 in_first = from.segment_start + segments.length - from.row;
    if (row < in_first) return from.segment;
    return from.segment + 1 + (row - u32(in_first)) / u32(min(segments.length, u64(piece_length)));
  }

  INLINE Chunk read(const Place &place) const {
    Chunk chunk;
    UNROLL for (int i = 0; i < W; i++) {
      chunk.at[i] = pick(i < place.length, op.lift(shared.rows[padded(place.row + i)]), op.identity());
    }
    return chunk;
  }

  INLINE void write(const Place &place, const Chunk &prefixes, bool starts_segment) const {
    UNROLL for (int i = 0; i < W; i++) {
      E result = op.finish(prefixes.at[i]);
      if (i == 0) result = pick(starts_segment && args.exclusive, bits_as<E>(args.results.empty), result);
      if (i < place.length) shared.rows[padded(place.row + i)] = result;
    }
  }

  // Turns a chunk into its prefixes, and returns its total.
  INLINE P scan_chunk(Chunk &chunk) const {
    UNROLL for (int bit = 1; bit < W; bit *= 2) {
      UNROLL for (int i = 0; i < W; i++) {
        if (i & bit) chunk.at[i] = op.merge(chunk.at[(i & ~(bit - 1)) - 1], chunk.at[i]);
      }
    }
    P total = chunk.at[W - 1];
    if (args.exclusive) {
      UNROLL for (int i = W - 1; i > 0; i--) chunk.at[i] = chunk.at[i - 1];
      chunk.at[0] = op.identity();
    }
    return total;
  }

  // `number` is that of this thread's followed chunk, or -1.
  INLINE void merge_upwards(int number, P total) const {
    shared.totals[threadIdx.x] = total;
    KEEP_LOOP for (int half = 1;; half *= 2) {
      bool ends_block = number >= 0 && (number + 1 & 2 * half - 1) == 0;
      if (!__syncthreads_or(ends_block)) return;
      if (ends_block) shared.totals[threadIdx.x] = total = op.merge(shared.totals[threadIdx.x - half], total);
    }
  }

  // Folds a whole, aligned piece with wide loads, as a plain fold does.
  INLINE void fold_piece(const E *src, u64 segment, u32 piece, bool is_followed) const {
    constexpr int V = per_packet<E>, warps = segment_threads / 32;
    fold_each_strip<W / V, V>(op, src, src, 0, piece_length, shared.totals);
    __syncthreads();
    if (warp_id() > 0) return;
    P total = fold_lanes(op, shared.totals[lane_id() % warps], warps);
    look_back(piece, is_followed, total, !is_followed);
    __syncwarp();
    if (is_followed || lane_id() > 0) return;
    KEEP_LOOP for (int i = 0; i < __popc(piece); i++) total = op.merge(shared.lefts[i], total);
    args.results.put(op, segment, total);
  }

  // A group is 32^level pieces of one segment. Those that are followed end at least that many tiles apart.
  INLINE u64 *slot(int level, u32 last_tile) const {
    u64 skipped = level == 0 ? 0 : gridDim.x + u64(level - 1) * (gridDim.x / 32 + 1);
    return args.slots + (skipped + (last_tile >> 5 * level)) * words_in<P>;
  }

  // One warp publishes the total of a followed piece, with those of the groups that it ends. If they
  // are wanted, it writes the totals of the blocks of pieces to its left, smallest first.
  INLINE void look_back(u32 piece, bool is_followed, P total, bool wants_lefts) const {
    P *next = shared.lefts;
    bool ends_group = is_followed;
    KEEP_LOOP for (int level = 0; ends_group || wants_lefts && u64(piece) >> 5 * level != 0; level++) {
      if (ends_group && lane_id() == 0) publish(slot(level, tile), total, 1);
      u32 group = piece >> 5 * level;
      int mine = group % 32;
      ends_group &= mine == 31;
      if (!ends_group && !wants_lefts) return;
      total = pick(lane_id() == 31, total, op.identity());
      if (lane_id() < mine) total = await<P>(slot(level, tile - piece + (group - mine + lane_id() + 1 << 5 * level) - 1), 1);
      KEEP_LOOP for (int bit = 1; bit <= mine; bit *= 2) {
        P other = from_sibling(total, bit);
        if (lane_id() == mine && mine & bit) *next = other;
        next += (mine & bit) != 0;
        total = op.merge(total, other);
      }
    }
  }
};

template <class A, bool scans, Speed speed> INLINE void segment_tile(const SegmentArgs &args) {
  constexpr int W = speed == Speed::full && sizeof(typename A::Elem) <= 4 ? 16 : sizeof(typename A::Partial) <= 8 ? 8 : 4;
  using Tile = SegmentTile<A, W, scans, speed>;
  __shared__ typename Tile::Shared shared;
  Tile{args, {{args.mode}}, shared}.run();
}

#define FOLD_SEGMENTS(name, A, speed) \
  KERNEL(segment_threads) fold_segments_##name(const SegmentArgs args) { segment_tile<A, false, Speed::speed>(args); }
#define SCAN_SEGMENTS(name, A, speed) \
  KERNEL(segment_threads) scan_segments_##name(const SegmentArgs args) { segment_tile<A, true, Speed::speed>(args); }
