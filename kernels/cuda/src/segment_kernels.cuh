// The shapes of an operator on segments. They are named as the others are, as in fold_segments_sum_f32.
#pragma once
#include "segment_rows.cuh"
#include "segment_tiles.cuh"

#define SEGMENT_SHAPES(name, A, speed) FOLD_SEGMENTS(name, A, speed) SCAN_SEGMENTS(name, A, speed) SEGMENT_ROWS(name, A, speed)
