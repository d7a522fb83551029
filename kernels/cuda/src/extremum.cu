#include "kernels.cuh"

// float32 and float64 use the kernels of the integers of their size.
#define EXTREMUM(name, A, scan_speed) \
  FOLD(name, A, full) SCAN(name, A, scan_speed) COMBINE(name, A, full) PREFIXES(name, A, compact) ROWS(name, A)

EXTREMUM(extremum_u8, Extremum<U8>, compact)
EXTREMUM(extremum_u16, Extremum<U16>, compact)
EXTREMUM(extremum_f16, Extremum<F16>, compact)
EXTREMUM(extremum_bf16, Extremum<BF16>, compact)
EXTREMUM(extremum_u32, Extremum<U32>, full)
EXTREMUM(extremum_u64, Extremum<U64>, full)
