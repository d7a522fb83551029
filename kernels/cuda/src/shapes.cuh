// The shapes that are fixed when kernels are compiled. Those chosen at each launch, and
// the measurements behind both, are in internal/tuning.
#pragma once

// Code size is limited, so only common operators get wide loads and long unrolled tiles.
enum class Speed { full, compact };

// The rows of 16-byte packets that a warp loads at once in a fold.
template <class E, bool two_inputs> constexpr int fold_strip_rows = sizeof(E) < 4 ? 2 * sizeof(E) : two_inputs ? 4 : 8;

template <class A, Speed speed> struct ScanShape {
  static constexpr int size = sizeof(typename A::Elem);
  static constexpr int rows = speed == Speed::compact ? (size < 4 ? 1 : 2) : size < 4 ? size * size : 16;
  static constexpr int warps = rows == 16 ? 4 : 8;
  // The blocks that must fit a multiprocessor: as many as leave enough registers.
  static constexpr int blocks = (rows == 16 ? 5 : 4) - (sizeof(typename A::Partial) >= 8);
};

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

// Tells the host, which reads the PTX, how many elements a block of threads takes.
#define DECLARE_TILE(length) asm volatile("// tile %0" ::"n"(length))
