// Times one of CUB's calls on segments of float32, as a peer for rankfold on a GPU.
//
//   nvcc -O3 -std=c++17 -arch=native segments.cu -o segments
//   segments segmented-sum|reduce-by-key|scan-by-key BYTES LENGTH|ragged
//
// It prints the median microseconds of a whole call by the host's clock. Offsets, keys and scratch are
// made beforehand. Ragged lengths are those of RaggedOffsets in internal/testing/bench.
#include <cub/cub.cuh>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

[[noreturn]] void fail(const char *message) {
  std::fprintf(stderr, "segments: %s\n", message);
  std::exit(1);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

template <class T> T *allocate(size_t n) {
  T *memory;
  check(cudaMalloc(&memory, n * sizeof(T)));
  return memory;
}

std::vector<int> cut(int n, const std::string &length) {
  std::vector<int> offsets{0};
  if (length != "ragged") {
    for (long step = std::stol(length), at = step; at <= n; at += step) offsets.push_back(at);
    return offsets;
  }
  while (offsets.back() < n) {
    uint64_t z = offsets.size() * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    long power = 1 << std::min(__builtin_ctzll(z), 20), rows = (z >> 24) % 16 ? power + (z >> 32) % power : 0;
    offsets.push_back(std::min<long>(offsets.back() + rows, n));
  }
  return offsets;
}

// Gives each element a small whole value, and the number of its segment as its key.
__global__ void fill(float *x, int *keys, int n, const int *offsets, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lo = 0, hi = count - 1;
  if (i >= n) return;
  while (lo < hi) {
    int middle = (lo + hi + 1) / 2;
    if (offsets[middle] <= i) lo = middle;
    else hi = middle - 1;
  }
  keys[i] = lo;
  x[i] = int(i * 0x9e3779b9u >> 25) - 64;
}

int main(int argc, char **argv) {
  if (argc != 4) fail("usage: segments segmented-sum|reduce-by-key|scan-by-key BYTES LENGTH|ragged");
  std::string name = argv[1];
  std::vector<int> starts = cut(std::stol(argv[2]) / sizeof(float), argv[3]);
  int n = starts.back(), count = starts.size() - 1;
  float *x = allocate<float>(n), *y = allocate<float>(std::max(n, count));
  int *keys = allocate<int>(n), *distinct = allocate<int>(count), *offsets = allocate<int>(count + 1), *runs = allocate<int>(1);
  check(cudaMemcpy(offsets, starts.data(), starts.size() * sizeof(int), cudaMemcpyHostToDevice));
  fill<<<(n + 255) / 256, 256>>>(x, keys, n, offsets, count);

  void *scratch = nullptr;
  size_t size = 0;
  auto call = [&] {
    if (name == "segmented-sum") return cub::DeviceSegmentedReduce::Sum(scratch, size, x, y, count, offsets, offsets + 1);
    if (name == "scan-by-key") return cub::DeviceScan::InclusiveSumByKey(scratch, size, keys, x, y, n);
    if (name != "reduce-by-key") fail("no such call");
    return cub::DeviceReduce::ReduceByKey(scratch, size, keys, distinct, x, y, runs, cuda::std::plus<>{}, n);
  };
  check(call());
  scratch = allocate<char>(size);

  constexpr int warm_ups = 3, calls = 21;
  std::vector<double> times;
  for (int i = -warm_ups; i < calls; i++) {
    auto start = std::chrono::steady_clock::now();
    check(call());
    check(cudaStreamSynchronize(nullptr));
    if (i >= 0) times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.3f\n", times[calls / 2]);
}
