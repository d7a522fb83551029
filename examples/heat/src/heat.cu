// The twin of stepOnCPU in plate.go, with one thread for each cell. Built with --fmad=false,
// it rounds after every operation, and so gives the same bits.

// A rank holds count cells from first on. Its halo has the width cells before them, then those after.
extern "C" __global__ void step(double *next, const double *cells, const double *halo,
                                int first, int count, int width, int height, double rate) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const auto at = [=](int j) {
    if (j < 0) return halo[width + j];
    if (j >= count) return halo[width + j - count];
    return cells[j];
  };

  const double here = cells[i];
  const int x = (first + i) % width, y = (first + i) / width;
  if (x == 0 || x == width - 1 || y == 0 || y == height - 1) {
    next[i] = here;
    return;
  }
  const double pull = (at(i - 1) + at(i + 1)) + (at(i - width) + at(i + width)) - 4 * here;
  next[i] = here + rate * pull;
}
