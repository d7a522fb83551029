#include "kernels.cuh"

// A mean that ignores nothing needs no count until it is finished, and folds as a sum.
#define MEAN(name, A, speed) FOLD(name, A, speed) COMBINE(name, A, speed) ROWS(name, A)

MEAN(mean_f16, Mean<F16>, compact)
MEAN(mean_bf16, Mean<BF16>, compact)
MEAN(mean_f32, Mean<F32>, full)
MEAN(mean_f64, Mean<F64>, full)
