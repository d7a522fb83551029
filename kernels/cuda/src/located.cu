#include "kernels.cuh"

FOLD(located_u8, Located<U8>, compact)
FOLD(located_u16, Located<U16>, compact)
FOLD(located_f16, Located<F16>, full)
FOLD(located_bf16, Located<BF16>, full)
FOLD(located_u32, Located<U32>, full)
FOLD(located_u64, Located<U64>, full)
