// Converts floats of any format to any other, by way of double, which holds them all. The formats are
// arguments, since one kernel for each pair would take sixteen times the code.
#include "element.cuh"
#include "shapes.cuh"

constexpr int convert_threads = 256;
constexpr int each = 8;  // elements that a thread loads before it stores any

enum Format : u32 { float16 = 9, bfloat16, float32, float64 };  // as op.Type numbers them

struct ConvertArgs {
  void *dst;
  const void *src;
  u64 length;
  double count;  // if not 0, src has sums of so many values, and dst gets their means
  Format to, from;
};

// Cuts x to a float whose last bit is set if any was lost, so that narrowing that to a half rounds once.
INLINE float round_to_odd(double x) {
  float cut = __double2float_rz(x);
  return __uint_as_float(__float_as_uint(cut) | u32(double(cut) != x));
}

template <class F> INLINE void load_all(const void *src, u64 first, int left, double (&values)[each]) {
  const auto *elems = (const typename F::Elem *)src + first;
#pragma unroll
  for (int i = 0; i < each; i++) values[i] = F::widen(elems[i * convert_threads < left ? i * convert_threads : 0]);
}

template <class F> INLINE void store_all(void *dst, u64 first, int left, const double (&values)[each]) {
  auto *elems = (typename F::Elem *)dst + first;
#pragma unroll
  for (int i = 0; i < each; i++) {
    typename F::Acc rounded = sizeof(*elems) == 2 ? round_to_odd(values[i]) : values[i];
    if (i * convert_threads < left) elems[i * convert_threads] = F::narrow(rounded);
  }
}

KERNEL(convert_threads) convert_floats(const ConvertArgs args) {
  constexpr u64 tile = each * convert_threads;
  DECLARE_TILE(tile);
  const u64 first = blockIdx.x * tile + threadIdx.x;
  if (first >= args.length) return;
  const int left = min(args.length - first, tile);

  double values[each];
  switch (args.from) {
    case float16: load_all<F16>(args.src, first, left, values); break;
    case bfloat16: load_all<BF16>(args.src, first, left, values); break;
    case float32: load_all<F32>(args.src, first, left, values); break;
    default: load_all<F64>(args.src, first, left, values);
  }
  if (args.count != 0) {
#pragma unroll
    for (double &value : values) {
      value /= args.count;
      if (args.from == float32) value = float(value);  // a mean is rounded to its accumulator first
    }
  }
  switch (args.to) {
    case float16: store_all<F16>(args.dst, first, left, values); break;
    case bfloat16: store_all<BF16>(args.dst, first, left, values); break;
    case float32: store_all<F32>(args.dst, first, left, values); break;
    default: store_all<F64>(args.dst, first, left, values);
  }
}
