// Tallies: threads fold values into the cells of a table with atomics, which an exact operator
// allows. Package device describes the tables.
//
// Atomics on one address take turns, so a block keeps a cache of the table's words in shared
// memory. A small table fits it whole, and a cell that gets many of the values soon has a slot.
#include "algebra.cuh"
#include "exact.cuh"
#include "shapes.cuh"

constexpr int tally_threads = 1024;
constexpr u32 no_word = ~0u;
constexpr u32 saw_minus_zero = saw_other_than_minus_zero << 8;

struct Scale {
  u32 phase, limbs;
  u8 limb_at[68], place_of[68];
};

// A launch takes `count` values, `each` to a block, and of those the ones that go to a window of rows.
struct TallyArgs {
  Mode mode;
  Scale scale;
  void *table;
  const void *index, *values;  // with no values, all are 1
  u32 *out_of_range;
  u32 count, each, width, wide_index;
  u32 rows, window_start, window_rows, cache_slots;
};

// Each word has one slot that it may take, and the first to come keeps it.
struct Cache {
  u32 slots;  // a prime, so that words at any stride use them all
  u64 *totals;
  u32 *words;

  // Returns the word's total, or null if its slot is another's.
  INLINE u64 *find(u32 word) const {
    u32 slot = word % slots, owner = *(volatile u32 *)&words[slot];
    if (owner == no_word) owner = atomicCAS(&words[slot], no_word, word);
    return owner == word || owner == no_word ? &totals[slot] : nullptr;
  }
};

// Adds to a total in shared memory by halves, since only those have an instruction there. Returns
// the sign of what was lost if the total wrapped, and otherwise 0.
INLINE int add_by_halves(u64 *total, i64 n) {
  u32 *halves = (u32 *)total, low = atomicAdd(halves, u32(n));
  u32 up = u32(n >> 32) + (low + u32(n) < low);
  if (up == 0) return 0;
  u32 high = atomicAdd(halves + 1, up), sum = high + up;
  return int((high ^ sum) & (up ^ sum)) < 0 ? int(up) >> 31 | 1 : 0;
}

// Replaces a word with change(word). Minima and the like soon stop changing, and then only read.
template <class Word, class Change> INLINE void update(Word *word, Change change) {
  Word seen = *(volatile Word *)word, expected;
  do {
    expected = seen;
    Word wanted = change(expected);
    if (wanted != expected) seen = atomicCAS(word, expected, wanted);
  } while (seen != expected);
}

// A table whose cells are elements. Each is one word of the cache.
template <class A, bool adds> struct Elements {
  using Elem = typename A::Elem;
  const TallyArgs &args;
  const Cache cache;
  const A op{{args.mode}};

  INLINE u64 blank() const { return op.identity(); }

  INLINE void add(u32 cell, Elem x) const {
    Elem partial = op.lift(x);
    u64 *total = cache.find(cell);
    if (!total) add_to_table(cell, partial);
    else if constexpr (!adds) update(total, [&](u64 old) { return u64(Elem(op.merge(old, partial))); });
    else if constexpr (sizeof(Elem) == 8) add_by_halves(total, partial);
    else atomicAdd((u32 *)total, partial);
  }

  INLINE void add_to_table(u32 cell, Elem partial) const {
    Elem *at = (Elem *)args.table + cell;
    auto merged = [&](Elem old) -> Elem { return op.to_wire(op.merge(op.from_wire(old), partial), 0); };
    if constexpr (sizeof(Elem) < 4) {  // which has no atomics of its own
      u32 shift = u64(at) % 4 * 8;
      update((u32 *)(u64(at) & ~3ull), [&](u32 old) { return old ^ u32(Elem(old >> shift) ^ merged(old >> shift)) << shift; });
    } else if constexpr (adds) {
      atomicAdd(at, partial);
    } else {
      update(at, merged);
    }
  }
};

// A table of ExactSum. Each limb is one word of the cache.
template <class Format> struct Limbs {
  using Elem = typename Format::Elem;
  using Sum = Exact<Format, 1>;
  using Bits = typename Sum::Bits;
  const TallyArgs &args;
  const Cache cache;

  INLINE u64 blank() const { return 0; }

  INLINE void add(u32 cell, Elem x) const {
    Bits bits = bits_as<Bits>(Format::widen(x)), magnitude = bits & ~Sum::sign;
    bool negative = bits & Sum::sign;
    if (magnitude - 1 >= Sum::infinity - 1) {
      u32 saw = magnitude > Sum::infinity ? saw_nan : magnitude == 0 ? 0 : negative ? saw_minus_inf : saw_plus_inf;
      saw |= bits == Sum::sign ? saw_minus_zero : saw_other_than_minus_zero;
      if (~*flags(cell) & saw) atomicOr(flags(cell), saw);  // a stale read only costs an atomic
      return;
    }
    u32 position = max(u32(magnitude >> Sum::fraction_bits), 1u) - 1;
    i64 significand = magnitude - (Bits(position) << Sum::fraction_bits);
    if (negative) significand = -significand;
    position += args.scale.phase;
    u32 word = cell * args.scale.limbs + args.scale.limb_at[position / 32], shift = position % 32;
    if constexpr (Sum::wide) {
      add_to_limb(word, u32(significand) << shift);
      add_to_limb(word + 1, significand >> (32 - shift));
    } else {
      add_to_limb(word, u64(significand) << shift);
    }
  }

  INLINE u64 *flags(u32 cell) const { return (u64 *)args.table + (cell + 1) * args.scale.limbs - 1; }

  INLINE void add_to_limb(u32 word, i64 n) const {
    if (u64 *total = cache.find(word)) {
      int carry = add_by_halves(total, n);
      if (carry == 0) return;
      word++, n = carry * (1ll << 32);
    }
    add_to_table(word, n);
  }

  // An atomic returns what the limb held, which shows whether it has wrapped. It also spares most
  // values an atomic on the flags, since the first to reach a cell finds 0.
  INLINE void add_to_table(u32 word, i64 n) const {
    KEEP_LOOP for (;; word++) {
      u64 old = atomicAdd((u64 *)args.table + word, n), sum = old + n;
      if (old == 0) atomicOr(flags(word / args.scale.limbs), saw_other_than_minus_zero);
      if (i64((old ^ sum) & (n ^ sum)) >= 0) return;
      n = (n >> 63 | 1) * (1ll << 32);
    }
  }
};

// Returns the cell of value i, or no_word if it is not this launch's.
INLINE u32 cell_of(const TallyArgs &args, u32 i) {
  u32 pair = args.width == 1 ? i : i / args.width;
  u64 row = args.wide_index ? __ldcs((const u64 *)args.index + pair) : __ldcs((const u32 *)args.index + pair);
  if (row >= args.rows) *args.out_of_range = 1;
  return row - args.window_start < args.window_rows ? u32(row) * args.width + (i - pair * args.width) : no_word;
}

template <class Table, Speed speed> INLINE void tally(const TallyArgs &args) {
  using Elem = typename Table::Elem;
  constexpr int batch = speed == Speed::full ? 4 : 2;  // the loads that a thread has in flight
  DECLARE_TILE(tally_threads * batch);
  extern __shared__ u64 cache_room[];
  const Cache cache{args.cache_slots, cache_room, (u32 *)(cache_room + args.cache_slots)};
  const Table table{args, cache};
  KEEP_LOOP for (u32 slot = threadIdx.x; slot < cache.slots; slot += tally_threads) {
    cache.words[slot] = no_word;
    cache.totals[slot] = table.blank();
  }
  __syncthreads();

  u32 start = blockIdx.x * args.each, end = min(start + args.each, args.count);
  KEEP_LOOP for (u32 first = start + threadIdx.x; first < end; first += tally_threads * batch) {
    u32 cells[batch];
    Elem values[batch];
    UNROLL for (int j = 0; j < batch; j++) {
      u32 i = min(first + j * tally_threads, end - 1);
      values[j] = args.values ? __ldcs((const Elem *)args.values + i) : Elem(1);
    }
    UNROLL for (int j = 0; j < batch; j++) cells[j] = cell_of(args, min(first + j * tally_threads, end - 1));
    UNROLL for (int j = 0; j < batch; j++) {
      if (first + j * tally_threads < end && cells[j] != no_word) table.add(cells[j], values[j]);
    }
  }

  __syncthreads();
  KEEP_LOOP for (u32 slot = threadIdx.x; slot < cache.slots; slot += tally_threads) {
    if (cache.words[slot] != no_word) table.add_to_table(cache.words[slot], cache.totals[slot]);
  }
}

struct SurveyArgs {
  const void *values;
  u8 *seen;  // zeros, or what an earlier launch has left
  u64 count;
};

template <class Format> INLINE void survey(const SurveyArgs &args) {
  using Sum = Exact<Format, 1>;
  using Elem = typename Format::Elem;
  constexpr int batch = 8, finite = Sum::infinity >> Sum::fraction_bits;
  DECLARE_TILE(tally_threads * batch);
  __shared__ u8 seen[finite + 1];
  KEEP_LOOP for (int exponent = threadIdx.x; exponent < finite; exponent += tally_threads) seen[exponent] = 0;
  __syncthreads();

  u64 step = u64(gridDim.x) * tally_threads * batch;
  KEEP_LOOP for (u64 first = u64(blockIdx.x) * tally_threads * batch + threadIdx.x; first < args.count; first += step) {
    Elem values[batch];
    UNROLL for (int j = 0; j < batch; j++) values[j] = __ldcs((const Elem *)args.values + min(first + j * tally_threads, args.count - 1));
    UNROLL for (Elem x : values) {
      auto magnitude = bits_as<typename Sum::Bits>(Format::widen(x)) & ~Sum::sign;
      if (magnitude != 0) seen[magnitude >> Sum::fraction_bits] = 1;
    }
  }

  __syncthreads();
  KEEP_LOOP for (int exponent = threadIdx.x; exponent < finite; exponent += tally_threads) {
    if (seen[exponent]) args.seen[exponent] = 1;
  }
}

struct RoundArgs {
  Scale scale;
  void *dst;
  const i64 *tables;
  u32 cells, table_count, accumulate, unused;
};

constexpr int round_threads = 256;

template <class Format> INLINE void round_cells(const RoundArgs &args) {
  using Sum = Exact<Format, 1>;
  DECLARE_TILE(round_threads);
  u32 cell = blockIdx.x * round_threads + threadIdx.x, last = args.scale.limbs - 1;
  if (cell >= args.cells) return;
  i64 limbs[Sum::limb_count];
  Sum sum(limbs);
  KEEP_LOOP for (u32 table = 0; table < args.table_count; table++) {
    const i64 *words = args.tables + (u64(table) * args.cells + cell) * args.scale.limbs;
    KEEP_LOOP for (u32 limb = 0; limb <= last; limb++) {
      i64 n = words[limb];
      if (limb == last) sum.saw |= u32(n), n -= u32(n);
      if (n != 0) sum.add_scaled(n, 32 * args.scale.place_of[limb] - int(args.scale.phase));
    }
  }

  auto *result = (typename Format::Elem *)args.dst + cell;
  if (sum.saw == 0) {
    if (!args.accumulate) *result = 0;
    return;
  }
  sum.saw &= ~saw_minus_zero;
  if (args.accumulate) sum.add(*result);
  *result = sum.finish();
}

#define TALLY(name, speed, ...) \
  KERNEL(tally_threads, 2) tally_##name(const TallyArgs args) { tally<__VA_ARGS__, Speed::speed>(args); }

#define TALLY_ELEMENTS(name, Format, speed)                          \
  TALLY(sum_##name, speed, Elements<Sum<Format>, true>)              \
  TALLY(extremum_##name, compact, Elements<Extremum<Format>, false>) \
  TALLY(bitwise_##name, compact, Elements<Bitwise<Format>, false>)

#define TALLY_EXACT(name, Format, speed)                                               \
  TALLY(exact_##name, speed, Limbs<Format>)                                            \
  KERNEL(tally_threads) survey_##name(const SurveyArgs args) { survey<Format>(args); } \
  KERNEL(round_threads) round_##name(const RoundArgs args) { round_cells<Format>(args); }

TALLY_ELEMENTS(u8, U8, compact)
TALLY_ELEMENTS(u16, U16, compact)
TALLY_ELEMENTS(u32, U32, full)
TALLY_ELEMENTS(u64, U64, full)
TALLY_EXACT(f16, F16, compact)
TALLY_EXACT(bf16, BF16, compact)
TALLY_EXACT(f32, F32, full)
TALLY_EXACT(f64, F64, full)
