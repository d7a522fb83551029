// Numbers the words of equal blocks or rows end to end.
#pragma once
#include "element.cuh"

// A word's number as quotient and remainder of the width, so that stepping needs no division.
struct Place {
  u64 block, word;

  static INLINE Place of(u32 number, u64 width) {
    if (number < width) return {0, number};
    return {number / u32(width), number % u32(width)};
  }

  INLINE void advance(Place step, u64 width) {
    block += step.block;
    word += step.word;
    if (word >= width) block++, word -= width;
  }
};
