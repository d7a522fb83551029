#include "kernels.cuh"

ALL_SHAPES(sum_u8, Sum<U8>, full)
ALL_SHAPES(sum_u16, Sum<U16>, full)
ALL_SHAPES(sum_u32, Sum<U32>, full)
ALL_SHAPES(sum_u64, Sum<U64>, full)
ALL_SHAPES(sum_f16, Sum<F16>, full)
ALL_SHAPES(sum_bf16, Sum<BF16>, full)
ALL_SHAPES(sum_f32, Sum<F32>, full)
ALL_SHAPES(sum_f64, Sum<F64>, full)
ALL_SHAPES(sum_c64, Sum<C64>, compact)
ALL_SHAPES(sum_c128, Sum<C128>, compact)
