#include "kernels.cuh"

ALL_SHAPES(product_f16, Product<F16>, compact)
ALL_SHAPES(product_bf16, Product<BF16>, compact)
ALL_SHAPES(product_f32, Product<F32>, compact)
ALL_SHAPES(product_f64, Product<F64>, compact)
ALL_SHAPES(product_c64, Product<C64>, compact)
ALL_SHAPES(product_c128, Product<C128>, compact)
