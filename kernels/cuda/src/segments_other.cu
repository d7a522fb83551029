#include "segment_kernels.cuh"

SEGMENT_SHAPES(extremum_u8, Extremum<U8>, compact)
SEGMENT_SHAPES(extremum_u16, Extremum<U16>, compact)
SEGMENT_SHAPES(extremum_f16, Extremum<F16>, compact)
SEGMENT_SHAPES(extremum_bf16, Extremum<BF16>, compact)
SEGMENT_SHAPES(extremum_u32, Extremum<U32>, compact)
SEGMENT_SHAPES(extremum_u64, Extremum<U64>, compact)

SEGMENT_SHAPES(bitwise_u8, Bitwise<U8>, compact)
SEGMENT_SHAPES(bitwise_u16, Bitwise<U16>, compact)
SEGMENT_SHAPES(bitwise_u32, Bitwise<U32>, compact)
SEGMENT_SHAPES(bitwise_u64, Bitwise<U64>, compact)

SEGMENT_SHAPES(product_f16, Product<F16>, compact)
SEGMENT_SHAPES(product_bf16, Product<BF16>, compact)
SEGMENT_SHAPES(product_f32, Product<F32>, compact)
SEGMENT_SHAPES(product_f64, Product<F64>, compact)
SEGMENT_SHAPES(product_c64, Product<C64>, compact)
SEGMENT_SHAPES(product_c128, Product<C128>, compact)

EXACT_SEGMENT_ROWS(exact_f16, F16)
EXACT_SEGMENT_ROWS(exact_bf16, BF16)
EXACT_SEGMENT_ROWS(exact_f32, F32)
EXACT_SEGMENT_ROWS(exact_f64, F64)
