// Times what an MPI user writes in place of Transpose, as a peer: it packs a piece for each rank,
// transposing it in blocks that suit the cache, calls MPI_Alltoall, and copies the rows into place.
//
//   mpicc -O3 -march=native -DELEM=float -DMPI_ELEM=MPI_FLOAT transpose.c -o transpose
//   mpirun -n 2 ./transpose BYTES
//
// The size is that of the whole matrix, whose shape is that of "rankfold bench transpose". The ranks
// must divide both its sides. It prints the microseconds of the median call.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD

// The side of a block is a cache line. No other shape from 8 to 256 elements was faster.
enum { SIDE = 64 / sizeof(ELEM) };

static int rank, ranks;
static size_t rows, columns, my_rows, my_columns;
static ELEM *src, *dst, *packed, *arrived;

static void fail(const char *message) {
  fprintf(stderr, "transpose: %s\n", message);
  MPI_Abort(WORLD, 1);
}

// Returns room for a rank's part, in huge pages as rankfold's arrays are.
static ELEM *new_part(void) {
  void *part;
  size_t bytes = my_rows * columns * sizeof(ELEM);
  if (posix_memalign(&part, 2 << 20, bytes)) fail("out of memory");
  madvise(part, bytes, MADV_HUGEPAGE);
  return part;
}

// Writes this rank's rows of one rank's columns as rows that start stride elements apart. Each block passes
// through a buffer, since rows that lie a power of two apart evict each other from the cache.
static void pack(ELEM *restrict to, size_t stride, int owner) {
  static ELEM block[SIDE][SIDE];
  const ELEM *restrict from = src + owner * my_columns;
  for (size_t r = 0; r < my_rows; r += SIDE)
    for (size_t c = 0; c < my_columns; c += SIDE) {
      for (size_t i = 0; i < SIDE; i++) memcpy(block[i], from + (r + i) * columns + c, sizeof block[i]);
      for (size_t j = 0; j < SIDE; j++)
        for (size_t i = 0; i < SIDE; i++) to[(c + j) * stride + r + i] = block[i][j];
    }
}

static void transpose(void) {
  size_t piece = my_rows * my_columns;
  for (int to = 0; to < ranks; to++) pack(packed + to * piece, my_rows, to);
  MPI_Alltoall(packed, piece, MPI_ELEM, arrived, piece, MPI_ELEM, WORLD);
  for (int from = 0; from < ranks; from++)
    for (size_t c = 0; c < my_columns; c++)
      memcpy(dst + c * rows + from * my_rows, arrived + from * piece + c * my_rows, my_rows * sizeof(ELEM));
}

static ELEM element(size_t row, size_t column) { return (row * columns + column) % 16381; }

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double time_transpose(void) {
  enum { WARM = 2, TIMED = 5 };
  double times[WARM + TIMED];
  for (int i = 0; i < WARM + TIMED; i++) {
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    transpose();
    times[i] = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &times[i], 1, MPI_DOUBLE, MPI_MAX, WORLD);
  }
  qsort(times + WARM, TIMED, sizeof *times, ascending);
  return times[WARM + TIMED / 2];
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  if (argc != 2) fail("usage: transpose BYTES");
  size_t count = strtoull(argv[1], NULL, 10) / sizeof(ELEM);
  for (rows = 1; 4 * rows * rows <= count;) rows *= 2;
  columns = count / rows, my_rows = rows / ranks, my_columns = columns / ranks;
  if (!count || count % rows || rows % (ranks * SIDE) || columns % (ranks * SIDE)) fail("the ranks' parts are not whole blocks");
  src = new_part(), dst = new_part(), packed = new_part(), arrived = new_part();
  for (size_t r = 0; r < my_rows; r++)
    for (size_t c = 0; c < columns; c++) src[r * columns + c] = element(rank * my_rows + r, c);

  double seconds = time_transpose();
  for (size_t c = 0; c < my_columns; c++)
    for (size_t r = 0; r < rows; r++)
      if (dst[c * rows + r] != element(r, rank * my_columns + c)) fail("an element is wrong");
  if (rank == 0) printf("%.4f\n", seconds * 1e6);
  MPI_Finalize();
}
