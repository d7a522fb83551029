// Times a scatter-add with float atomics, as a peer for ReduceByIndex on a GPU. Its results
// change from run to run.
//
//   nvcc -O3 -std=c++17 -arch=native atomics.cu -o atomics
//   atomics BYTES BINS
//
// It prints the median microseconds, by the host's clock, of clearing the bins and adding BYTES
// of float32 to them, by 32-bit indices in random order.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int threads = 256;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "atomics: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

__device__ uint64_t mix(uint64_t bits) {
  bits = (bits + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The values have both signs and 30 binary orders.
__global__ void fill(int *index, float *values, size_t n, int bins) {
  size_t i = size_t(blockIdx.x) * threads + threadIdx.x;
  if (i >= n) return;
  uint64_t bits = mix(i);
  index[i] = mix(n + i) % bins;
  values[i] = __uint_as_float((uint32_t(bits) & 0x807fffff) | uint32_t(113 + (bits >> 32) % 30) << 23);
}

__global__ void add(float *bins, const int *index, const float *values, size_t n) {
  for (size_t i = size_t(blockIdx.x) * threads + threadIdx.x; i < n; i += size_t(gridDim.x) * threads)
    atomicAdd(bins + index[i], values[i]);
}

int main(int argc, char **argv) {
  size_t n = argc == 3 ? std::strtoull(argv[1], nullptr, 10) / sizeof(float) : 0;
  int bins = argc == 3 ? std::atoi(argv[2]) : 0;
  if (n == 0 || bins < 1) {
    std::fprintf(stderr, "usage: atomics BYTES BINS\n");
    return 2;
  }
  int *index, multiprocessors;
  float *values, *dst;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaMalloc(&index, n * sizeof(int)));
  check(cudaMalloc(&values, n * sizeof(float)));
  check(cudaMalloc(&dst, bins * sizeof(float)));
  fill<<<n / threads + 1, threads>>>(index, values, n, bins);

  using clock = std::chrono::steady_clock;
  constexpr int warm_ups = 2, calls = 11;
  std::vector<double> times;
  for (int i = -warm_ups; i < calls; i++) {
    auto start = clock::now();
    check(cudaMemsetAsync(dst, 0, bins * sizeof(float)));
    add<<<16 * multiprocessors, threads>>>(dst, index, values, n);
    check(cudaGetLastError());
    check(cudaStreamSynchronize(nullptr));
    if (i >= 0) times.push_back(std::chrono::duration<double, std::micro>(clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.2f\n", times[calls / 2]);
}
