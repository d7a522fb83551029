// Times one MPI call, or what an MPI user writes in place of one of rankfold's, as a peer.
//
//   mpicc -O3 -march=native -ffast-math -DELEM=float -DMPI_ELEM=MPI_FLOAT mpi.c -o mpi
//   mpirun -n 2 ./mpi COLLECTIVE BYTES [ROWS]
//
// Names and sizes are those of "rankfold bench", and "meet" only starts and ends. It prints
// the microseconds of a call, timed as internal/testing/bench/time.go does.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, ranks, rows = 1;
static size_t count, share; // elements in the size, and in one rank's share of it
static ELEM *src, *dst;

// A sum in free order. The lanes keep several vector additions in flight: left to itself,
// the compiler makes one chain of them, which runs at a third of the speed in cache.
__attribute__((noinline)) static ELEM local_sum(const ELEM *x, size_t n) {
  enum { LANES = 256 / sizeof(ELEM) };
  ELEM lanes[LANES] = {0}, sum = 0;
  size_t i = 0;
  for (; i + LANES <= n; i += LANES)
    for (int j = 0; j < LANES; j++) lanes[j] += x[i + j];
  for (int j = 0; j < LANES; j++) sum += lanes[j];
  for (; i < n; i++) sum += x[i];
  return sum;
}

static void all_reduce(void) {
  ELEM sum = local_sum(src, share);
  MPI_Allreduce(&sum, dst, 1, MPI_ELEM, MPI_SUM, WORLD);
}

static void prefix_reduce(void) {
  ELEM sum = local_sum(src, share), before;
  MPI_Exscan(&sum, &before, 1, MPI_ELEM, MPI_SUM, WORLD);
  ELEM running = rank == 0 ? 0 : before;
  for (size_t i = 0; i < share; i++) dst[i] = running += src[i];
}

static void all_reduce_rows(void) {
  ELEM *restrict sums = dst;
  memcpy(sums, src, count * sizeof(ELEM));
  for (int r = 1; r < rows; r++)
    for (size_t j = 0; j < count; j++) sums[j] += src[r * count + j];
  MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_ELEM, MPI_SUM, WORLD);
}

static void ping_pong(void) {
  if (rank == 0) MPI_Send(src, count, MPI_ELEM, 1, 0, WORLD);
  MPI_Recv(dst, count, MPI_ELEM, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(dst, count, MPI_ELEM, 0, 0, WORLD);
}

static void halo(void) {
  MPI_Sendrecv(src, count, MPI_ELEM, (rank + ranks - 1) % ranks, 0, dst, count, MPI_ELEM, (rank + 1) % ranks, 0, WORLD, MPI_STATUS_IGNORE);
}

// Each rank wants as many elements as it holds, from anywhere. It sorts their places by owner, sends
// those as 32-bit words, and gets the elements back in that order.
static void get_indexed(void) {
  enum { MOST_RANKS = 64 };
  static size_t *wanted;
  static unsigned *slots, *places, *asked;
  static ELEM *answers, *arrived;
  if (!wanted) {
    wanted = malloc(count * sizeof *wanted), slots = malloc(count * sizeof *slots), places = malloc(count * sizeof *places);
    asked = malloc(ranks * count * sizeof *asked), answers = malloc(ranks * count * sizeof *answers), arrived = malloc(count * sizeof *arrived);
    const unsigned long golden = 0x9e3779b97f4a7c15;
    for (size_t k = 0; k < count; k++) wanted[k] = (((rank * count + k) * golden >> 20) * golden >> 16) % (ranks * count);
  }
  int sends[MOST_RANKS] = {0}, receives[MOST_RANKS], to[MOST_RANKS] = {0}, from[MOST_RANKS] = {0}, next[MOST_RANKS];
  int shift = __builtin_ctzl(count); // the count is a power of two
  for (size_t k = 0; k < count; k++) sends[wanted[k] >> shift]++;
  MPI_Alltoall(sends, 1, MPI_INT, receives, 1, MPI_INT, WORLD);
  for (int r = 1; r < ranks; r++) to[r] = to[r - 1] + sends[r - 1], from[r] = from[r - 1] + receives[r - 1];
  memcpy(next, to, sizeof next);
  for (size_t k = 0; k < count; k++) places[slots[k] = next[wanted[k] >> shift]++] = wanted[k] & (count - 1);
  MPI_Alltoallv(places, sends, to, MPI_UNSIGNED, asked, receives, from, MPI_UNSIGNED, WORLD);
  for (int k = 0; k < from[ranks - 1] + receives[ranks - 1]; k++) answers[k] = src[asked[k]];
  MPI_Alltoallv(answers, receives, from, MPI_ELEM, arrived, sends, to, MPI_ELEM, WORLD);
  for (size_t k = 0; k < count; k++) dst[k] = arrived[slots[k]];
}

static void all_reduce_each(void) { MPI_Allreduce(src, dst, count, MPI_ELEM, MPI_SUM, WORLD); }
static void prefix_reduce_each(void) { MPI_Scan(src, dst, count, MPI_ELEM, MPI_SUM, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(src, dst, share, MPI_ELEM, MPI_SUM, WORLD); }
static void all_gather(void) { MPI_Allgather(src, share, MPI_ELEM, dst, share, MPI_ELEM, WORLD); }
static void all_to_all(void) { MPI_Alltoall(src, share, MPI_ELEM, dst, share, MPI_ELEM, WORLD); }
static void broadcast(void) { MPI_Bcast(src, count, MPI_ELEM, 0, WORLD); }
static void barrier(void) { MPI_Barrier(WORLD); }

static const struct {
  const char *name;
  void (*call)(void);
  int reads_share; // a rank's input is only its share of the size
} collectives[] = {
    {"all-reduce", all_reduce, 1},
    {"prefix-reduce", prefix_reduce, 1},
    {"all-reduce-rows", all_reduce_rows, 0},
    {"all-reduce-each", all_reduce_each, 0},
    {"prefix-reduce-each", prefix_reduce_each, 0},
    {"reduce-scatter", reduce_scatter, 0},
    {"all-gather", all_gather, 1},
    {"all-to-all", all_to_all, 0},
    {"broadcast", broadcast, 0},
    {"barrier", barrier, 0},
    {"ping-pong", ping_pong, 0},
    {"fetch-relaxed", halo, 0},
    {"get-indexed", get_indexed, 0},
};

static void fail(const char *message) {
  fprintf(stderr, "mpi: %s\n", message);
  MPI_Abort(WORLD, 1);
}

static double largest(double mine) {
  double all;
  MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return all;
}

// Returns the seconds that the slowest rank takes over all the calls.
static double time_batch(void (*call)(void), long calls) {
  largest(0);
  double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) call();
  return largest(MPI_Wtime() - start);
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double time_call(void (*call)(void)) {
  enum { MIN_BATCHES = 3, MAX_BATCHES = 11 };
  const double batch_seconds = 0.004, warm_seconds = 0.1, total_seconds = 0.25;
  long calls = 1;
  double seconds = 0, warm = 0, times[MAX_BATCHES];
  for (int long_enough = 0; long_enough < 2 || warm < warm_seconds; warm += seconds) {
    seconds = time_batch(call, calls);
    if (seconds >= batch_seconds) long_enough++;
    else calls *= 2, long_enough = 0;
  }
  int batches = (int)(total_seconds / seconds) | 1;
  batches = batches < MIN_BATCHES ? MIN_BATCHES : batches > MAX_BATCHES ? MAX_BATCHES : batches;
  for (int b = 0; b < batches; b++) times[b] = time_batch(call, calls) / calls;
  qsort(times, batches, sizeof *times, ascending);
  return times[batches / 2];
}

static void measure(const char *name, size_t bytes) {
  size_t c = 0;
  while (strcmp(collectives[c].name, name))
    if (++c == sizeof collectives / sizeof *collectives) fail("unknown collective");
  count = bytes / sizeof(ELEM), share = count / ranks;
  size_t inputs = collectives[c].reads_share ? share : count * rows;
  // Aligned as rankfold's buffers are, so that no vector straddles two cache lines.
  if (posix_memalign((void **)&src, 4096, inputs * sizeof(ELEM)) || posix_memalign((void **)&dst, 4096, bytes)) fail("out of memory");
  for (size_t i = 0; i < inputs; i++) src[i] = (int)((unsigned)(i + rank) * 2654435761u) * (ELEM)0x1p-32;
  double seconds = time_call(collectives[c].call);
  if (rank == 0) printf("%.4f\n", seconds * 1e6);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (argc == 4) rows = atoi(argv[3]);
  if (argc == 2 && !strcmp(argv[1], "meet")) barrier();
  else if ((argc == 3 || argc == 4) && rows > 0) measure(argv[1], strtoull(argv[2], NULL, 10));
  else fail("usage: mpi COLLECTIVE BYTES [ROWS]");
  MPI_Finalize();
}
