// Times one of CUB's device-wide calls, as a peer for rankfold on a GPU.
//
//   nvcc -O3 -std=c++17 -arch=native cub.cu -o cub    # sum-gpu-to-gpu needs CCCL 3.1 or later
//   cub sum|sum-gpu-to-gpu|min|scan float32|float64 BYTES
//
// It prints the median microseconds of a whole call by the host's clock: until a
// reduction's result is on the host, or a scan's is complete. CUB gets its fastest fair
// way: scratch is allocated once, and a reduction writes straight to pinned memory.
#include <cub/cub.cuh>
#if CUB_VERSION >= 300100
#include <cuda/__execution/determinism.h>
#include <cuda/__execution/require.h>
#endif

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

[[noreturn]] void fail(const char *message, int status = 1) {
  std::fprintf(stderr, "cub: %s\n", message);
  std::exit(status);
}

[[noreturn]] void usage() { fail("usage: cub sum|sum-gpu-to-gpu|min|scan float32|float64 BYTES", 2); }

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

// Values in [-0.5, 0.5) with no pattern, since memory can be faster on zeros.
template <class T> __global__ void fill(T *x, size_t n) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  uint64_t bits = (i + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  if (i < n) x[i] = T((bits ^ bits >> 27) * 0x1p-64 - 0.5);
}

template <class Call> double median_microseconds(Call call) {
  using clock = std::chrono::steady_clock;
  constexpr int warm_ups = 20, calls = 201;
  std::vector<double> times;
  for (int i = -warm_ups; i < calls; i++) {
    auto start = clock::now();
    check(call());
    check(cudaStreamSynchronize(nullptr));
    if (i >= 0) times.push_back(std::chrono::duration<double, std::micro>(clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[calls / 2];
}

// Times a call of the kind that first says how much scratch it needs.
template <class Call> double with_scratch(Call call) {
  void *scratch = nullptr;
  size_t size = 0;
  check(call(scratch, size));
  check(cudaMalloc(&scratch, size));
  return median_microseconds([&] { return call(scratch, size); });
}

template <class T> double sum_gpu_to_gpu(const T *x, T *result, int n) {
#if CUB_VERSION >= 300100
  // This form allocates its own scratch, so the pool is told to keep it between calls.
  cudaMemPool_t pool;
  uint64_t keep = UINT64_MAX;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  auto guarantee = cuda::execution::require(cuda::execution::determinism::gpu_to_gpu);
  return median_microseconds([&] { return cub::DeviceReduce::Sum(x, result, n, guarantee); });
#else
  fail("sum-gpu-to-gpu needs CCCL 3.1 or later");
#endif
}

template <class T> double measure(const std::string &op, size_t bytes) {
  if (bytes < sizeof(T) || bytes / sizeof(T) > INT32_MAX) fail("BYTES must hold 1 to 2^31-1 elements", 2);
  int n = bytes / sizeof(T);
  T *x, *out;
  check(cudaMalloc(&x, bytes));
  check(op == "scan" ? cudaMalloc(&out, bytes) : cudaMallocHost(&out, sizeof(T)));
  fill<<<n / 256 + 1, 256>>>(x, n);
  check(cudaGetLastError());

  if (op == "sum") return with_scratch([&](void *p, size_t &size) { return cub::DeviceReduce::Sum(p, size, x, out, n); });
  if (op == "min") return with_scratch([&](void *p, size_t &size) { return cub::DeviceReduce::Min(p, size, x, out, n); });
  if (op == "scan") return with_scratch([&](void *p, size_t &size) { return cub::DeviceScan::InclusiveSum(p, size, x, out, n); });
  if (op == "sum-gpu-to-gpu") return sum_gpu_to_gpu<T>(x, out, n);
  usage();
}

int main(int argc, char **argv) {
  if (argc != 4) usage();
  char *end;
  std::string op = argv[1], type = argv[2];
  size_t bytes = std::strtoull(argv[3], &end, 10);
  if (*end != '\0' || (type != "float32" && type != "float64")) usage();
  std::printf("%.2f\n", type == "float32" ? measure<float>(op, bytes) : measure<double>(op, bytes));
}
