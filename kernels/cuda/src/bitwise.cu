#include "kernels.cuh"

ALL_SHAPES(bitwise_u8, Bitwise<U8>, compact)
ALL_SHAPES(bitwise_u16, Bitwise<U16>, compact)
ALL_SHAPES(bitwise_u32, Bitwise<U32>, compact)
ALL_SHAPES(bitwise_u64, Bitwise<U64>, compact)
