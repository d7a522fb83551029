// Checks and makes indices, and moves rows by them: the kernels of device.Indexer. Signed words use the
// unsigned types. Unless a kernel says otherwise, its blocks of threads take every so-manyth tile, so
// any grid does all the work.
#include "place.cuh"
#include "shapes.cuh"
#include "tree.cuh"

constexpr int index_threads = 256;

// Words whose size is known only at run time, for the kernels that spend their time on other memory.
struct AnyWords {
  void *at;
  u32 bytes, is_signed;

  // Replaces each position with the word there.
  template <int N> INLINE void read(u64 (&positions)[N]) const {
    if (bytes == 8) {
      UNROLL for (u64 &x : positions) x = __ldg((const u64 *)at + x);
      return;
    }
    const u64 kept = is_signed ? ~0ull : ~0u;
    UNROLL for (u64 &x : positions) x = i64(__ldg((const int *)at + x)) & kept;
  }

  INLINE void set(u64 i, u64 word) const {
    if (bytes == 8) ((u64 *)at)[i] = word;
    else ((u32 *)at)[i] = word;
  }
};

INLINE u64 thread_number() { return u64(blockIdx.x) * index_threads + threadIdx.x; }
INLINE u64 thread_count() { return u64(gridDim.x) * index_threads; }

struct FindArgs {
  const void *words;
  u64 count;
  u64 operand;  // the largest word that is not outside, or for a descent what makes words compare as unsigned
  u64 *found;   // 0, and then the complement of the first position
};

// bad(word, previous) says whether a word is sought. The first word is its own previous one.
template <class W, bool needs_previous, class Bad> INLINE void find_first(const FindArgs &args, Bad bad) {
  constexpr int batch = 64 / sizeof(W), tile = index_threads * batch;
  DECLARE_TILE(tile);
  const W *words = (const W *)args.words;
  u64 at = u64(blockIdx.x) * tile + threadIdx.x;
  // This loop only skips whole tiles in which the thread has nothing to report.
  KEEP_LOOP for (; at + tile - index_threads < args.count; at += u64(gridDim.x) * tile) {
    W mine[batch], previous[batch] = {};
    UNROLL for (int i = 0; i < batch; i++) {
      mine[i] = __ldg(words + at + i * index_threads);
      if (needs_previous) previous[i] = __ldg(words + at + i * index_threads - (i > 0 || at > 0));
    }
    bool any = false;
    UNROLL for (int i = 0; i < batch; i++) any |= bad(mine[i], previous[i]);
    if (any) break;
  }
  KEEP_LOOP for (; at < args.count; at += index_threads) {
    if (!bad(words[at], words[at - (at > 0)])) continue;
    if (~at > *(volatile u64 *)args.found) atomicMax(args.found, ~at);
    return;
  }
}

#define FIND(bytes, W)                                                                                     \
  KERNEL(index_threads) first_outside_##bytes(const FindArgs args) {                                       \
    find_first<W, false>(args, [most = W(args.operand)](W word, W) { return word > most; });               \
  }                                                                                                        \
  KERNEL(index_threads) first_descent_##bytes(const FindArgs args) {                                       \
    find_first<W, true>(args, [flip = W(args.operand)](W a, W b) { return (a ^ flip) < (b ^ flip); });     \
  }

FIND(4, u32)
FIND(8, u64)

struct CountUpArgs {
  AnyWords dst;
  u64 count;
};

KERNEL(index_threads) count_up(const CountUpArgs args) {
  DECLARE_TILE(index_threads * 8);
  KEEP_LOOP for (u64 i = thread_number(); i < args.count; i += thread_count()) args.dst.set(i, i);
}

struct FillArgs {
  u64 start, end;  // addresses
  u64 pattern[2];  // what every 16 aligned bytes get
};

KERNEL(index_threads) fill(const FillArgs args) {
  DECLARE_TILE(index_threads * 64);
  const ulonglong2 pattern = {args.pattern[0], args.pattern[1]};
  KEEP_LOOP for (u64 at = args.start / 16 * 16 + 16 * thread_number(); at < args.end; at += 16 * thread_count()) {
    if (at >= args.start && at + 16 <= args.end) {
      __stwb((ulonglong2 *)at, pattern);
      continue;
    }
    KEEP_LOOP for (u64 byte = max(at, args.start); byte < min(at + 16, args.end); byte++) {
      __stwb((u8 *)byte, u8((byte & 8 ? pattern.y : pattern.x) >> byte % 8 * 8));
    }
  }
}

// The packed rows are in the order of the index, which names their places among the spread ones.
struct MoveRowsArgs {
  void *packed, *spread;
  AnyWords index;
  u64 first, width, count;  // the width is in words, and is not 0
};

// Neighbouring threads take neighbouring words of the packed rows. The grid has fewer than 2^32 threads.
template <class Word, bool gathers> INLINE void move_rows(const MoveRowsArgs &args) {
  constexpr int batch = 4;
  DECLARE_TILE(index_threads * batch);
  const Place step = Place::of(gridDim.x * index_threads, args.width);
  Place at = Place::of(blockIdx.x * index_threads + threadIdx.x, args.width);
  Word *packed = (Word *)args.packed + thread_number();
  KEEP_LOOP for (; at.block < args.count; packed += batch * thread_count()) {
    // All indices are asked for before any is used, and then all words.
    u64 rows[batch], columns[batch];
    bool exists[batch];
    UNROLL for (int i = 0; i < batch; i++) {
      exists[i] = at.block < args.count;
      rows[i] = min(at.block, args.count - 1), columns[i] = at.word;
      at.advance(step, args.width);
    }
    args.index.read(rows);
    Word *spread[batch], words[batch] = {};
    UNROLL for (int i = 0; i < batch; i++) {
      spread[i] = (Word *)args.spread + ((rows[i] - args.first) * args.width + columns[i]);
      if (exists[i]) words[i] = __ldg(gathers ? spread[i] : packed + i * thread_count());
    }
    UNROLL for (int i = 0; i < batch; i++) {
      if (exists[i]) *(gathers ? packed + i * thread_count() : spread[i]) = words[i];
    }
  }
}

#define MOVE(bytes, Word)                                                                            \
  KERNEL(index_threads) gather_##bytes(const MoveRowsArgs args) { move_rows<Word, true>(args); }     \
  KERNEL(index_threads) scatter_##bytes(const MoveRowsArgs args) { move_rows<Word, false>(args); }

MOVE(1, u8)
MOVE(2, u16)
MOVE(4, u32)
MOVE(8, u64)
MOVE(16, uint4)

struct DistinctArgs {
  const void *words;
  void *keys;
  AnyWords offsets;
  u64 count, room;  // of words, which is not 0, and for runs
  u64 *runs;        // the result
  u64 *tickets;     // zero
  u64 *statuses;    // one for each tile; zeros
};

// Finds the heads, the words that start a run, in one pass. There is a block for each tile. It notes its
// heads as bits, publishes their number, adds up those of the tiles before it, and writes its own out.
// Tiles are handed out by a counter, so those waited for are always running or done.
template <class W> struct Distinct {
  static constexpr int warps = index_threads / 32, batch = 64 / sizeof(W);
  static constexpr int rows = 64;  // of 32 words, for each warp
  static constexpr int tile_length = warps * rows * 32;
  // A status is 0 until it has a count, of one tile or of all tiles up to that one.
  static constexpr u64 of_tile = 1ull << 62, of_all = 1ull << 63;

  const DistinctArgs &args;

  INLINE void run() const {
    __shared__ u32 heads[warps][rows], warp_counts[warps];
    __shared__ u64 ticket, runs_before;
    DECLARE_TILE(tile_length);
    if (threadIdx.x == 0) ticket = atomicAdd(args.tickets, 1);
    __syncthreads();
    const u64 tile = ticket, first = tile * tile_length + warp_id() * rows * 32 + lane_id();
    const bool is_inner = tile > 0 && tile < gridDim.x - 1;
    const u32 count = is_inner ? find_heads<false>(heads[warp_id()], first) : find_heads<true>(heads[warp_id()], first);
    if (lane_id() == 0) warp_counts[warp_id()] = count;
    __syncthreads();

    u32 total = 0, before_warp = 0;
    UNROLL for (int warp = 0; warp < warps; warp++) {
      if (warp == warp_id()) before_warp = total;
      total += warp_counts[warp];
    }
    if (warp_id() == 0) {
      u64 before = publish(tile, total);
      if (lane_id() == 0) runs_before = before;
    }
    __syncthreads();
    if (count > 0) write_heads(heads[warp_id()], first, runs_before + before_warp);
    if (tile == gridDim.x - 1 && threadIdx.x == 0) {
      const u64 runs = runs_before + total;
      *args.runs = runs;
      if (runs <= args.room) args.offsets.set(runs, args.count);
    }
  }

  // Sets a bit for each head in the warp's rows, and returns their number.
  template <bool at_an_end> INLINE u32 find_heads(u32 *heads, u64 first) const {
    constexpr int step = at_an_end ? 2 : batch;
    const W *words = (const W *)args.words + first;
    u32 count = 0;
    KEEP_LOOP for (int row = 0; row < rows; row += step) {
      W mine[step], previous[step];
      UNROLL for (int i = 0; i < step; i++) {
        const u64 at = first + 32 * (row + i);
        mine[i] = !at_an_end || at < args.count ? __ldg(words + 32 * (row + i)) : 0;
        previous[i] = !at_an_end || at - 1 < args.count - 1 ? __ldg(words + 32 * (row + i) - 1) : mine[i] ^ (at == 0);
      }
      UNROLL for (int i = 0; i < step; i++) {
        const u32 bits = __ballot_sync(all_lanes, mine[i] != previous[i]);
        if (lane_id() == 0) heads[row + i] = bits;
        count += __popc(bits);
      }
    }
    return count;
  }

  // One warp publishes a tile's count, and returns that of all earlier tiles.
  INLINE u64 publish(u64 tile, u32 count) const {
    volatile u64 *statuses = args.statuses;
    if (lane_id() == 0) statuses[tile] = of_tile | count;
    u64 sum = 0;
    u32 complete = 0;
    KEEP_LOOP for (i64 other = i64(tile) - 1 - lane_id(); complete == 0; other -= 32) {
      u64 status = other < 0 ? of_all : 0;
      while (__any_sync(all_lanes, status == 0)) {
        if (status == 0) status = statuses[other];
      }
      complete = __ballot_sync(all_lanes, status >= of_all);
      if ((complete & ((1u << lane_id()) - 1)) == 0) sum += status % of_tile;
    }
    UNROLL for (int distance = 1; distance < 32; distance *= 2) sum += __shfl_xor_sync(all_lanes, sum, distance);
    if (lane_id() == 0) statuses[tile] = of_all | (sum + count);
    return sum;
  }

  // The heads' words are read again, most often from the cache.
  INLINE void write_heads(const u32 *heads, u64 first, u64 run) const {
    constexpr int step = 8;
    const W *words = (const W *)args.words + first;
    KEEP_LOOP for (int row = 0; row < rows; row += step) {
      u32 bits[step], any = 0;
      UNROLL for (int i = 0; i < step; i++) any |= bits[i] = heads[row + i];
      if (any == 0) continue;
      W mine[step] = {};
      UNROLL for (int i = 0; i < step; i++) {
        if (bits[i] >> lane_id() & 1) mine[i] = __ldg(words + 32 * (row + i));
      }
      UNROLL for (int i = 0; i < step; i++) {
        const u64 at = run + __popc(bits[i] & ((1u << lane_id()) - 1));
        if (bits[i] >> lane_id() & 1 && at < args.room) {
          ((W *)args.keys)[at] = mine[i];
          args.offsets.set(at, first + 32 * (row + i));
        }
        run += __popc(bits[i]);
      }
    }
  }
};

KERNEL(index_threads) distinct_4(const DistinctArgs args) { Distinct<u32>{args}.run(); }
KERNEL(index_threads) distinct_8(const DistinctArgs args) { Distinct<u64>{args}.run(); }

struct LocateArgs {
  u64 *dst;
  AnyWords rows;
  u64 count, width;          // of rows, and in one
  u64 ranks, block, offset;  // of the layout
  // For each rank, what to add to a position in its memory, or if the block is 0 in its run. Then where
  // each of those runs starts.
  const u64 *table;
};

// Does what layout.Layout.Locate does. The grid has fewer than 2^32 threads.
KERNEL(index_threads) locate(const LocateArgs args) {
  DECLARE_TILE(index_threads * 4);
  const Place step = Place::of(gridDim.x * index_threads, args.width);
  Place at = Place::of(blockIdx.x * index_threads + threadIdx.x, args.width);
  KEEP_LOOP for (; at.block < args.count; at.advance(step, args.width)) {
    u64 row[1] = {at.block};
    args.rows.read(row);
    u64 element = row[0] * args.width + at.word, rank = 0, position;
    if (args.block != 0) {
      element += args.offset;
      const u64 block = element / args.block, round = block / args.ranks;
      rank = block - round * args.ranks;
      position = element - (block - round) * args.block;
    } else {
      const u64 *starts = args.table + args.ranks;
      for (u64 end = args.ranks; end - rank > 1;) {
        const u64 middle = (rank + end) / 2;
        if (__ldg(starts + middle) <= element) rank = middle;
        else end = middle;
      }
      position = element - __ldg(starts + rank);
    }
    args.dst[at.block * args.width + at.word] = __ldg(args.table + rank) + position;
  }
}
