// Folds and scans of segments of any lengths, in one pass, at a speed that does not depend on them.
//
// A block of threads takes a tile of pieces, in one or two batches that fit shared memory. Pieces
// are cut again, into chunks of W. The threads share out the segments, and take the first chunk of each.
// Then each thread takes the later chunk that starts in its window of W rows, of which there is at most one.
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

  // The rows of a segment, within the batch. One that goes on ends just past it.
  struct Run {
    u32 segment;  // counting from the batch's first
    u16 start, end;
  };

  struct Shared {
    E rows[padded(piece_length + W)];
    P totals[segment_threads], lefts[40];  // a total lies at the window in which its chunk starts
    Run runs[segment_threads];             // of several chunks, each at the window of the first that waits
    u32 has_run[segment_threads / 32];
    Cut cuts[3];
  };

  const SegmentArgs &args;
  const A op;
  Shared &shared;
  u32 tile;

  INLINE void run() {
    __shared__ u32 ticket;
    DECLARE_TILE(piece_length);
    if constexpr (scans) prefetch_rows();
    if (speed == Speed::full && args.cuts && warp_id() == 1) prefetch_offsets();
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
      take_batch(shared.cuts[from], shared.cuts[to]);
    }
  }

  // Tiles spend most of their time waiting, for their cuts and for each other. These keep memory busy meanwhile.
  static constexpr u32 tiles_ahead = 256;

  static INLINE void prefetch(const void *line) { asm volatile("prefetch.global.L2 [%0];" ::"l"(line)); }

  INLINE void prefetch_rows() const {
    constexpr u32 per_line = 128 / sizeof(E);
    u64 row = (blockIdx.x + u64(tiles_ahead)) * args.stride + threadIdx.x * per_line;
    if (threadIdx.x * per_line < args.stride && row < args.segments.rows) prefetch((const E *)args.src + row);
  }

  INLINE void prefetch_offsets() const {
    if (blockIdx.x + tiles_ahead >= gridDim.x) return;
    const Cut *cuts = args.cuts + 2ull * (blockIdx.x + tiles_ahead);
    u64 size = 4 << args.segments.offsets.wide, at = cuts[0].segment * size + 128 * lane_id();
    if (at <= cuts[2].segment * size) prefetch((const char *)args.segments.offsets.at + at);
  }

  INLINE Cut find_equal_cut(u64 number) const {
    Segments equal = args.segments;
    equal.offsets.at = nullptr;
    return find_cut(equal, number, args.stride, piece_length);
  }

  INLINE void take_batch(const Cut &from, const Cut &to) const {
    int length = to.row - from.row;
    u32 piece = (from.row - from.segment_start) / piece_length;  // of the batch's first segment
    bool is_followed = to.segment_start < to.row;                // the batch is then one whole piece
    u32 segments = to.segment - from.segment + is_followed;
    const E *src = (const E *)args.src + from.row;
    if constexpr (!scans && speed == Speed::full) {
      if (length == piece_length && segments == 1 && packet_aligned(src)) return fold_piece(src, from.segment, piece, is_followed);
    }

    auto run_of = [&](u32 i) {
      auto start = [&](u64 segment) { return u16(min(max(args.segments.start(segment), from.row) - from.row, u64(length + 1))); };
      return i < segments ? Run{i, start(from.segment + i), start(from.segment + i + 1)} : Run{i};
    };
    E loaded[W] = {};  // or the compiler would keep those of the batch before
    UNROLL for (int i = 0; i < W; i++) {
      if (i * segment_threads + int(threadIdx.x) < length) loaded[i] = src[i * segment_threads + threadIdx.x];
    }
    Run run = run_of(threadIdx.x);
    UNROLL for (int i = 0; i < W; i++) shared.rows[padded(threadIdx.x) + padded(i * segment_threads)] = loaded[i];
    if (threadIdx.x < segment_threads / 32) shared.has_run[threadIdx.x] = 0;
    __syncthreads();

    KEEP_LOOP for (; run.segment < segments; run = run_of(run.segment + segment_threads)) {
      bool continues = run.segment == 0 && piece > 0;
      if (!continues) take_first_chunk(run, from.segment + run.segment);
      if (!continues && run.end - run.start <= W) continue;
      u32 window = run.start / W + !continues;
      shared.runs[window] = run;
      atomicOr(&shared.has_run[window / 32], 1u << window % 32);
    }
    __syncthreads();

    run = run_at_window();
    int row = threadIdx.x * W + run.start % W, number = (row - run.start) / W, rows = min(run.end, length) - row;
    bool has_followers = rows > 0 && row + W < run.end;
    P total = op.identity();
    if (rows > 0) total = fold_packet(op, read(row, rows));
    merge_upwards(has_followers ? number : -1, total);
    look_back(piece, is_followed, shared.totals[segment_threads - 1], scans || !is_followed);

    bool finishes = rows > 0 && (scans || !has_followers);
    Packet<P, scans ? W : 1> results = {};
    auto merge_left = [&](P left) { UNROLL for (P &result : results.at) result = op.merge(left, result); };
    if (finishes) {
      if constexpr (scans) results = prefixes_of(read(row, rows));  // again, which spares its registers until now
      else results.at[0] = total;
      KEEP_LOOP for (int rest = number; rest > 0; rest &= rest - 1) merge_left(shared.totals[threadIdx.x - (number - rest) - 1]);
    }
    if (piece > 0) __syncthreads();
    if (finishes) {
      KEEP_LOOP for (int i = 0; run.segment == 0 && i < __popc(piece); i++) merge_left(shared.lefts[i]);
      if constexpr (scans) write(row, rows, results, false);
      else args.results.put(op, from.segment + run.segment, results.at[0]);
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

  INLINE void take_first_chunk(Run run, u64 segment) const {
    int rows = run.end - run.start;
    Chunk chunk = read(run.start, rows);
    P total = fold_packet(op, chunk);
    if (rows > W) shared.totals[run.start / W] = total;
    if constexpr (scans) write(run.start, rows, prefixes_of(chunk), true);
    else if (rows == 0) args.results.put_empty<E>(segment);
    else if (rows <= W) args.results.put(op, segment, total);
  }

  // The last run that is noted at this thread's window or before, or an empty one.
  INLINE Run run_at_window() const {
    int word = warp_id();
    u32 bits = shared.has_run[word] & ~0u >> (31 - lane_id());
    KEEP_LOOP while (bits == 0 && word > 0) bits = shared.has_run[--word];
    return bits ? shared.runs[32 * word + 31 - __clz(bits)] : Run{};
  }

  // A scan may see what lies beyond the chunk's rows, which reaches none of their prefixes.
  INLINE Chunk read(int row, int rows) const {
    Chunk chunk;
    UNROLL for (int i = 0; i < W; i++) {
      chunk.at[i] = pick(scans || i < rows, op.lift(shared.rows[padded(row + i)]), op.identity());
    }
    return chunk;
  }

  INLINE void write(int row, int rows, const Chunk &prefixes, bool starts_segment) const {
    UNROLL for (int i = 0; i < W; i++) {
      E result = op.finish(prefixes.at[i]);
      if (i == 0) result = pick(starts_segment && args.exclusive, bits_as<E>(args.results.empty), result);
      if (i < rows) shared.rows[padded(row + i)] = result;
    }
  }

  INLINE Chunk prefixes_of(Chunk chunk) const {
    UNROLL for (int bit = 1; bit < W; bit *= 2) {
      UNROLL for (int i = 0; i < W; i++) {
        if (i & bit) chunk.at[i] = op.merge(chunk.at[(i & ~(bit - 1)) - 1], chunk.at[i]);
      }
    }
    if (args.exclusive) {
      UNROLL for (int i = W - 1; i > 0; i--) chunk.at[i] = chunk.at[i - 1];
      chunk.at[0] = op.identity();
    }
    return chunk;
  }

  // `number` is that of this thread's followed chunk, or -1.
  INLINE void merge_upwards(int number, P total) const {
    if (number >= 0) shared.totals[threadIdx.x] = total;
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
    if (is_followed && warp_id() > 0) return;
    P total = fold_lanes(op, shared.totals[lane_id() % warps], warps);
    look_back(piece, is_followed, total, !is_followed);
    if (is_followed) return;
    __syncthreads();
    if (threadIdx.x > 0) return;
    KEEP_LOOP for (int i = 0; i < __popc(piece); i++) total = op.merge(shared.lefts[i], total);
    args.results.put(op, segment, total);
  }

  // A group is 32^level pieces of one segment. Those that are followed end at least that many tiles apart.
  INLINE u64 *slot(int level, u32 last_tile) const {
    u64 skipped = level == 0 ? 0 : gridDim.x + u64(level - 1) * (gridDim.x / 32 + 1);
    return args.slots + (skipped + (last_tile >> 5 * level)) * words_in<P>;
  }

  // Warp 0 publishes the total of a followed piece, with those of the groups that it ends. If they are
  // wanted, each warp writes those totals of the blocks of pieces to its left that lie at its own level.
  INLINE void look_back(u32 piece, bool is_followed, P total, bool wants_lefts) const {
    bool ends_group = is_followed && warp_id() == 0;
    wants_lefts &= u64(piece) >> 5 * warp_id() != 0;
    KEEP_LOOP for (int level = warp_id(); ends_group || wants_lefts; level++, wants_lefts = false) {
      if (ends_group && lane_id() == 0) publish(slot(level, tile), total, 1);
      u32 group = piece >> 5 * level;
      int mine = group % 32;
      ends_group &= mine == 31;
      if (!ends_group && !wants_lefts) return;
      P *next = shared.lefts + __popc(piece) - __popc(group);
      total = pick(lane_id() == 31, total, op.identity());
      if (lane_id() < mine) total = await<P>(slot(level, tile - piece + (group - mine + lane_id() + 1 << 5 * level) - 1), 1);
      KEEP_LOOP for (int bit = 1; bit <= mine; bit *= 2) {
        P other = from_sibling(total, bit);
        if (wants_lefts && lane_id() == mine && mine & bit) *next = other;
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

// As many blocks must fit a multiprocessor as leave enough registers.
#define SEGMENT_TILES(name, A, scans, speed)                                                \
  KERNEL(segment_threads, sizeof(A::Partial) <= 4 ? 5 : 4) name(const SegmentArgs args) {   \
    segment_tile<A, scans, Speed::speed>(args);                                             \
  }
#define FOLD_SEGMENTS(name, A, speed) SEGMENT_TILES(fold_segments_##name, A, false, speed)
#define SCAN_SEGMENTS(name, A, speed) SEGMENT_TILES(scan_segments_##name, A, true, speed)
