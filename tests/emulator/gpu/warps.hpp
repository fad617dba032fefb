/// What the lanes of a warp do together: shuffles, votes and the tensor cores' products.
#pragma once

#include <cstdint>

#include "tests/emulator/gpu/blocks.hpp"

namespace heddle::emulator {

/// The value that lane `source` brings, or poison if it takes no part.
uint64_t shuffle(Site site, unsigned mask, uint64_t value, int source);

unsigned ballot(Site site, unsigned mask, bool vote);

constexpr int tile_side = 16;
constexpr int fragment_size = tile_side * tile_side / warp_lanes;

enum class Operand { a, b, accumulator };

/// A 16 x 16 matrix in memory.
struct Tile {
  const void* start;
  unsigned stride;  ///< in elements
  bool row_major;
  size_t element_bytes;

  friend bool operator==(const Tile&, const Tile&) = default;
};

/// Which elements of a matrix a lane holds is scrambled, and matches no real GPU. Neither call orders memory:
/// a lane reads before it waits for the others, and writes after.
void load_fragment(Site site, Operand operand, void* fragment, Tile from);
void store_fragment(Site site, const float* fragment, Tile to);

/// d = a b + c, where a and b are bf16.
void multiply_fragments(Site site, float* d, const void* a, const void* b, const float* c);

}  // namespace heddle::emulator
