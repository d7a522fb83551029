#include "kernels.cuh"

FOLD(dot_u8, Dot<U8>, compact)
FOLD(dot_u16, Dot<U16>, compact)
FOLD(dot_u32, Dot<U32>, compact)
FOLD(dot_u64, Dot<U64>, compact)
FOLD(dot_f16, Dot<F16>, full)
FOLD(dot_bf16, Dot<BF16>, full)
FOLD(dot_f32, Dot<F32>, full)
FOLD(dot_f64, Dot<F64>, full)
