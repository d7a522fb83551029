// A kernel is named for its shape, its algebra and its format, as in scan_sum_f32.
#pragma once
#include "columns.cuh"
#include "fold.cuh"
#include "scan.cuh"

#define ALL_SHAPES(name, A, speed) \
  FOLD(name, A, speed) SCAN(name, A, speed) COMBINE(name, A, speed) PREFIXES(name, A, speed) ROWS(name, A)
