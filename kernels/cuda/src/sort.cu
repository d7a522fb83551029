// A radix sort from the lowest byte up, which reads and writes the pairs once for each byte
// ("Onesweep", Adinets and Merrill, 2022). One kernel first counts the digits of all bytes, from which
// the host knows where each digit's pairs start in each pass.
//
// In a pass, a block of threads takes a tile. It counts the tile's digits and publishes the counts,
// sorts the tile in shared memory, adds up the counts of the tiles before it, and writes each digit's
// run to its place. Tiles are handed out by a counter, so those waited for are always running or done.
#include "order.cuh"
#include "shapes.cuh"
#include "tree.cuh"

constexpr int digits = 256;

struct CountDigitsArgs {
  Order order;
  const void *keys;
  u64 count;    // few enough that no block has 2^32
  u64 *totals;  // by byte, then by digit; they are added to
  u32 bytes, unused;
};

constexpr int count_threads = 512, count_batch = 8;

template <class K> INLINE void count_digits(const CountDigitsArgs &args) {
  constexpr int tile = count_threads * count_batch;
  __shared__ u32 counts[sizeof(K) * digits];
  DECLARE_TILE(tile);
  KEEP_LOOP for (u32 i = threadIdx.x; i < sizeof(K) * digits; i += count_threads) counts[i] = 0;
  __syncthreads();

  const K *keys = (const K *)args.keys;
  auto count = [&](K key) {
    UNROLL for (u32 byte = 0; byte < sizeof(K); byte++) {
      if (byte < args.bytes) atomicAdd(&counts[byte * digits + args.order.digit(args.order.code(key), byte)], 1);
    }
  };
  u64 at = u64(blockIdx.x) * tile + threadIdx.x;
  KEEP_LOOP for (; at + tile - count_threads < args.count; at += u64(gridDim.x) * tile) {
    K batch[count_batch];
    UNROLL for (int i = 0; i < count_batch; i++) batch[i] = __ldcs(keys + at + i * count_threads);
    UNROLL for (int i = 0; i < count_batch; i++) count(batch[i]);
  }
  KEEP_LOOP for (; at < args.count; at += count_threads) count(keys[at]);
  __syncthreads();

  KEEP_LOOP for (u32 i = threadIdx.x; i < sizeof(K) * digits; i += count_threads) {
    if (counts[i] != 0) atomicAdd(args.totals + i, u64(counts[i]));
  }
}

// A long pass takes several launches.
struct SortPassArgs {
  Order order;
  const void *keys, *values;  // this launch's
  void *dst_keys, *dst_values;
  const u64 *starts;  // by digit, where this launch's pairs go
  u64 *next_starts;   // the same for the next launch, written by the last tile
  u32 *statuses;      // by tile, then by digit; zeros
  u32 *tickets;       // zero
  u32 count, byte;    // the count is below 2^30
};

// A status is 0 until it has a count, of one tile or of all tiles up to that one.
constexpr u32 of_tile = 1u << 30, of_all = 1u << 31, count_bits = of_tile - 1;

struct NoValue {};

// Returns the lanes that have this one's digit: those that agree with it in each of eight ballots. It is
// written in PTX because that is embedded, and the compiler's would be longer.
INLINE u32 lanes_alike(u32 digit) {
#define AGREE(x, bit) "and.b32 " #x ",%1," #bit ";setp.ne.u32 p," #x ",0;vote.sync.ballot.b32 " #x ",p,-1;@!p not.b32 " #x "," #x ";"
#define AGREE_IN_TWO(low, high) AGREE(a, low) AGREE(b, high) "lop3.b32 %0,%0,a,b,128;"
  u32 alike;
  asm volatile("{.reg .pred p;.reg .b32 a,b;" AGREE(%0, 1) AGREE_IN_TWO(2, 4) AGREE_IN_TWO(8, 16) AGREE_IN_TWO(32, 64)
                   AGREE(a, 128) "and.b32 %0,%0,a;}"
               : "=&r"(alike)
               : "r"(digit));
  return alike;
}

// A warp holds ROWS rows of 32 neighbouring pairs. A slot is a place in the sorted tile.
template <class K, class V, int WARPS, int ROWS> struct SortPass {
  static constexpr int threads = 32 * WARPS, tile_length = threads * ROWS;
  static constexpr bool has_values = sizeof(V) > 1;
  static_assert(threads >= digits && WARPS % 2 == 0 && ROWS % 4 == 0 && tile_length < 1 << 16);

  struct Shared {
    union {
      K codes[tile_length];
      V values[tile_length];
    };
    // For each warp and digit, a count and then the next slot. Two warps share a word.
    u32 counters[WARPS / 2][digits];
    // For each digit, where slot 0 would go if it had that digit.
    K *key_origins[digits];
    V *value_origins[has_values ? digits : 1];
    u32 warp_totals[digits / 32], ticket, padding_end;
  };

  const SortPassArgs &args;
  Shared &shared;
  u32 tile, padding;  // The last tile is filled up with the largest code, whose slots are not written out.

  INLINE void run() {
    DECLARE_TILE(tile_length);
    if (threadIdx.x == 0) shared.ticket = atomicAdd(args.tickets, 1);
    UNROLL for (int i = 0; i < digits / 64; i++) shared.counters[0][i * threads + threadIdx.x] = 0;
    __syncthreads();
    tile = shared.ticket;
    padding = max((tile + 1) * tile_length, args.count) - args.count;

    K codes[ROWS];
    load_rows(codes, args.keys, args.order.key(K(-1)));
    UNROLL for (int row = 0; row < ROWS; row++) {
      codes[row] = args.order.code(codes[row]);
      atomicAdd(counter(digit_of(codes[row])), 1 << half_shift());
    }
    __syncthreads();

    // Each of the first threads looks after the digit of its number.
    bool keeps_digit = threads == digits || threadIdx.x < digits;
    u32 count = 0, first_slot = 0;
    if (keeps_digit) {
      count = count_digit();
      *status(tile) = count | (tile == 0 ? of_all : of_tile);
      first_slot = sum_in_warp_before(count);
    }
    __syncthreads();
    if (keeps_digit) first_slot = deal_slots(first_slot, count);
    __syncthreads();

    u32 slots[ROWS / 2];  // two to a word
    UNROLL for (int row = 0; row < ROWS; row++) {
      u32 slot = take_slot(digit_of(codes[row]));
      shared.codes[slot] = codes[row];
      slots[row / 2] = row % 2 == 0 ? slot : __byte_perm(slots[row / 2], slot, 0x5410);
    }
    V values[ROWS];
    if constexpr (has_values) load_rows(values, args.values, V());
    if (keeps_digit) place_digit(first_slot, count);
    __syncthreads();

    // With values, memory sets the pace, and a second copy of the code would gain nothing.
    if (has_values || padding > 0) write_out<true>(slots, values);
    else write_out<false>(slots, values);
  }

  INLINE u32 digit_of(K code) const { return args.order.digit(code, args.byte); }
  INLINE u32 *counter(u32 digit) const { return &shared.counters[warp_id() / 2][digit]; }
  static INLINE u32 half_shift() { return warp_id() % 2 * 16; }
  INLINE volatile u32 *status(u32 of) const { return args.statuses + of * digits + threadIdx.x; }

  template <class T> INLINE void load_rows(T (&rows)[ROWS], const void *from, T filler) const {
    u32 first = tile * tile_length + warp_id() * 32 * ROWS + lane_id();
    const T *mine = (const T *)from + first;
    if (padding == 0) {
      UNROLL for (int row = 0; row < ROWS; row++) rows[row] = __ldg(mine + 32 * row);
      return;
    }
    int left = args.count - first;
    UNROLL for (int row = 0; row < ROWS; row++) rows[row] = 32 * row < left ? mine[32 * row] : filler;
  }

  INLINE u32 count_digit() const {
    u32 halves = 0;
    UNROLL for (int i = 0; i < WARPS / 2; i++) halves += shared.counters[i][threadIdx.x];
    return (halves & 0xffff) + (halves >> 16);
  }

  // Returns the sum of the lower lanes' counts, and leaves that of all in warp_totals.
  INLINE u32 sum_in_warp_before(u32 count) const {
    u32 sum = count;
    UNROLL for (int distance = 1; distance < 32; distance *= 2) {
      u32 other = __shfl_up_sync(all_lanes, sum, distance);
      if (lane_id() >= distance) sum += other;
    }
    if (lane_id() == 31) shared.warp_totals[warp_id()] = sum;
    return sum - count;
  }

  // Turns each warp's count of this thread's digit into its first slot, and returns the digit's.
  INLINE u32 deal_slots(u32 before_in_warp, u32 count) const {
    u32 first = before_in_warp;
    UNROLL for (int warp = 0; warp < digits / 32 - 1; warp++) first += warp < warp_id() ? shared.warp_totals[warp] : 0;
    u32 next = first;
    UNROLL for (int i = 0; i < WARPS / 2; i++) {
      u32 &halves = shared.counters[i][threadIdx.x];
      u32 low = halves & 0xffff, high = halves >> 16;
      halves = next | (next + low) << 16;
      next += low + high;
    }
    if (threadIdx.x == digit_of(K(-1))) shared.padding_end = first + count;
    return first;
  }

  // The lanes that share a digit take its next slots in their order.
  INLINE u32 take_slot(u32 digit) const {
    u32 alike = lanes_alike(digit), below = __popc(alike & ((1u << lane_id()) - 1));
    u16 *next = (u16 *)counter(digit) + warp_id() % 2;
    u32 slot = *next + below;
    __syncwarp();
    if (alike >> lane_id() == 1) *next = slot + 1;
    __syncwarp();
    return slot;
  }

  // Returns how often this thread's digit is in the launch's earlier tiles. Their statuses are read
  // several at a time, since each read takes as long as many tiles take to start.
  INLINE u32 look_back() const {
    constexpr int batch = 4;
    u32 sum = 0;
    for (int nearest = tile - 1;; nearest -= batch) {
      u32 seen[batch];
      UNROLL for (int i = 0; i < batch; i++) seen[i] = *status(max(nearest - i, 0));
      UNROLL for (int i = 0; i < batch; i++) {
        while (seen[i] == 0) seen[i] = *status(nearest - i);
        sum += seen[i] & count_bits;
        if (seen[i] & of_all) return sum;
      }
    }
  }

  INLINE void place_digit(u32 first_slot, u32 count) const {
    u64 start = __ldg(args.starts + threadIdx.x);
    u32 before = tile == 0 ? 0 : look_back();
    *status(tile) = (before + count) | of_all;
    start += before;
    if (tile == gridDim.x - 1) args.next_starts[threadIdx.x] = start + count;
    shared.key_origins[threadIdx.x] = (K *)args.dst_keys + (start - first_slot);
    if constexpr (has_values) shared.value_origins[threadIdx.x] = (V *)args.dst_values + (start - first_slot);
  }

  // Neighbouring threads write neighbouring slots. The values then pass through the same memory.
  template <bool padded> INLINE void write_out(const u32 (&slots)[ROWS / 2], V (&values)[ROWS]) const {
    const u32 padding_start = padded ? shared.padding_end - padding : 0;
    auto write = [&](auto *origin, int row, auto x) {
      __builtin_assume(__isGlobal(origin));
      if (!padded || row * threads + threadIdx.x - padding_start >= padding) (origin + threadIdx.x)[row * threads] = x;
    };
    u32 slot_digits[ROWS / 4] = {};  // four to a word, since registers are short
    UNROLL for (int row = 0; row < ROWS; row++) {
      K code = shared.codes[row * threads + threadIdx.x];
      u32 digit = digit_of(code);
      write(shared.key_origins[digit], row, args.order.key(code));
      slot_digits[row / 4] = __byte_perm(slot_digits[row / 4], digit, 0x4321);  // shifts it in from the top
    }
    if constexpr (has_values) {
      __syncthreads();
      UNROLL for (int row = 0; row < ROWS; row++) shared.values[slots[row / 2] >> row % 2 * 16 & 0xffff] = values[row];
      __syncthreads();
      UNROLL for (int row = 0; row < ROWS; row++) {
        u32 digit = __byte_perm(slot_digits[row / 4], 0, 0x4440 | row % 4);
        write(shared.value_origins[digit], row, shared.values[row * threads + threadIdx.x]);
      }
    }
  }
};

struct SearchArgs {
  Order order;
  const u8 *sorted;
  u64 count;
  u64 *sought;  // ordinals, which are replaced by how many keys lie below them
  u32 searches, key_bytes;
};

constexpr int search_threads = 64;

// Returns what device.Ordinal does.
template <class K> INLINE u64 ordinal_at(const SearchArgs &args, u64 at) {
  const Order &order = args.order;
  K code = order.code(((const K *)args.sorted)[at]), sign = K(-1) / 2 + 1;
  if (order.magnitude == 0) return code;
  return code >= order.most ? K(-1) : K(code + order.least + sign);
}

KERNEL(search_threads) search_sorted(const SearchArgs args) {
  DECLARE_TILE(search_threads);
  u32 search = blockIdx.x * search_threads + threadIdx.x;
  if (search >= args.searches) return;
  u64 sought = args.sought[search], lo = 0, hi = args.count;
  while (lo < hi) {
    u64 middle = (lo + hi) / 2;
    u64 ordinal = args.key_bytes == 1   ? ordinal_at<u8>(args, middle)
                  : args.key_bytes == 2 ? ordinal_at<u16>(args, middle)
                  : args.key_bytes == 4 ? ordinal_at<u32>(args, middle)
                                        : ordinal_at<u64>(args, middle);
    if (ordinal < sought) lo = middle + 1;
    else hi = middle;
  }
  args.sought[search] = lo;
}

#define COUNT(bytes, K) \
  KERNEL(count_threads) count_digits_##bytes(const CountDigitsArgs args) { count_digits<K>(args); }

COUNT(1, u8)
COUNT(2, u16)
COUNT(4, u32)
COUNT(8, u64)

// The name has the bytes of a key and of a value. So many blocks must fit a multiprocessor. The
// measurements behind the shapes are in internal/tuning.
#define PASS(name, K, V, warps, rows, blocks)                            \
  KERNEL(32 * warps, blocks) sort_pass_##name(const SortPassArgs args) { \
    __shared__ SortPass<K, V, warps, rows>::Shared shared;               \
    SortPass<K, V, warps, rows>{args, shared}.run();                     \
  }

PASS(1_0, u8, NoValue, 16, 8, 3)
PASS(1_4, u8, u32, 16, 8, 3)
PASS(1_8, u8, u64, 16, 8, 2)
PASS(2_0, u16, NoValue, 16, 8, 3)
PASS(2_4, u16, u32, 16, 8, 3)
PASS(2_8, u16, u64, 16, 8, 2)
PASS(4_0, u32, NoValue, 12, 20, 3)
PASS(4_4, u32, u32, 12, 24, 2)
PASS(4_8, u32, u64, 12, 12, 2)
PASS(8_0, u64, NoValue, 12, 12, 3)
PASS(8_4, u64, u32, 12, 12, 2)
PASS(8_8, u64, u64, 12, 12, 2)
