// Times CUB's radix sort of float32 keys, alone or with 32-bit values, as a peer for rankfold on a GPU.
//
//   nvcc -O3 -std=c++17 -arch=native sort.cu -o sort
//   sort keys|pairs BYTES    # of keys
//
// It prints the median microseconds of a whole call by the host's clock. Scratch is allocated once. The
// result goes to other memory, so the input stays unsorted at no cost.
#include <cub/device/device_radix_sort.cuh>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

[[noreturn]] void fail(const char *message, int status = 1) {
  std::fprintf(stderr, "sort: %s\n", message);
  std::exit(status);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

template <class T> T *allocate(size_t n) {
  T *memory;
  check(cudaMalloc(&memory, n * sizeof(T)));
  return memory;
}

// Keys from -0.5 to 0.5 in no order, as those of "rankfold bench" are.
__global__ void fill(float *keys, uint32_t *values, size_t n) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  uint64_t bits = (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits ^= bits >> 27;
  if (i < n) keys[i] = float(bits * 0x1p-64 - 0.5), values[i] = uint32_t(bits);
}

int main(int argc, char **argv) {
  std::string what = argc == 3 ? argv[1] : "";
  if (what != "keys" && what != "pairs") fail("usage: sort keys|pairs BYTES", 2);
  size_t count = std::strtoull(argv[2], nullptr, 10) / sizeof(float);
  if (count < 1 || count > INT32_MAX) fail("BYTES must hold 1 to 2^31-1 keys", 2);
  int n = count;
  float *keys = allocate<float>(n), *sorted_keys = allocate<float>(n);
  uint32_t *values = allocate<uint32_t>(n), *sorted_values = allocate<uint32_t>(n);
  fill<<<n / 256 + 1, 256>>>(keys, values, n);
  check(cudaGetLastError());

  size_t size = 0;
  auto sort = [&](void *scratch) {
    if (what == "keys") return cub::DeviceRadixSort::SortKeys(scratch, size, keys, sorted_keys, n);
    return cub::DeviceRadixSort::SortPairs(scratch, size, keys, sorted_keys, values, sorted_values, n);
  };
  check(sort(nullptr));
  void *scratch = allocate<char>(size);

  using clock = std::chrono::steady_clock;
  constexpr int warm_ups = 10, calls = 31;
  std::vector<double> times;
  for (int i = -warm_ups; i < calls; i++) {
    auto start = clock::now();
    check(sort(scratch));
    check(cudaStreamSynchronize(nullptr));
    if (i >= 0) times.push_back(std::chrono::duration<double, std::micro>(clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.2f\n", times[calls / 2]);
}
