#include "tests/emulator/gpu/warps.hpp"

#include <cstring>

#include "parallel/core/bfloat16.hpp"
#include "tests/emulator/gpu/machine.hpp"

namespace heddle::emulator {

namespace {

constexpr int tile_size = tile_side * tile_side;

/// Calls `visit(lane, offer)` for the lanes that are there.
template <class Offer, class Visit>
void for_offers(const Offers& offers, const Visit& visit) {
  for (int lane = 0; lane < warp_lanes; ++lane) {
    if (offers[lane] != nullptr) visit(lane, *static_cast<Offer*>(offers[lane]));
  }
}

struct Shuffle {
  uint64_t value;
  int source;
  uint64_t result = ~uint64_t{0};

  static void settle(const Offers& offers) {
    for_offers<Shuffle>(offers, [&](int, Shuffle& own) {
      if (const void* other = offers[own.source]) own.result = static_cast<const Shuffle*>(other)->value;
    });
  }
};

struct Ballot {
  bool vote;
  unsigned result = 0;

  static void settle(const Offers& offers) {
    unsigned votes = 0;
    for_offers<Ballot>(offers, [&](int lane, const Ballot& own) { votes |= unsigned{own.vote} << lane; });
    for_offers<Ballot>(offers, [&](int, Ballot& own) { own.result = votes; });
  }
};

/// Where element `i` of a lane's fragment is in the matrix, counted row by row. An odd factor permutes.
int place_of(Operand operand, int lane, int i) {
  constexpr std::array factors{91, 149, 203};
  return ((lane * fragment_size + i) * factors[static_cast<int>(operand)] + 57) % tile_size;
}

char* address_in(const Tile& tile, int place) {
  const size_t row = place / tile_side;
  const size_t col = place % tile_side;
  const size_t index = tile.row_major ? row * tile.stride + col : col * tile.stride + row;
  return static_cast<char*>(const_cast<void*>(tile.start)) + index * tile.element_bytes;
}

void require_whole_warp(const Offers& offers) {
  for (const void* offer : offers) {
    if (offer == nullptr) fault("wmma needs all 32 lanes of a warp");
  }
}

struct Access {
  Site site;
  Tile tile;

  static void settle(const Offers& offers) {
    require_whole_warp(offers);
    const Access& first = *static_cast<const Access*>(offers.front());
    const auto refuse = [&](const char* why) {
      fault("wmma at {}:{}: {}", first.site.file, first.site.line, why);
    };
    for_offers<Access>(offers, [&](int, const Access& own) {
      if (own.tile != first.tile) refuse("the lanes of a warp name different matrices");
    });
    if (reinterpret_cast<uintptr_t>(first.tile.start) % 32 != 0) {
      refuse("the matrix is not aligned to 32 bytes");
    }
    if (first.tile.stride * first.tile.element_bytes % 16 != 0) {
      refuse("the leading dimension is not a multiple of 16 bytes");
    }
  }
};

struct Multiply {
  float* d;
  const BFloat16* a;
  const BFloat16* b;
  const float* c;

  static void settle(const Offers& offers) {
    require_whole_warp(offers);
    std::array<float, tile_size> left;
    std::array<float, tile_size> right;
    std::array<float, tile_size> sum;
    for_offers<Multiply>(offers, [&](int lane, const Multiply& own) {
      for (int i = 0; i < fragment_size; ++i) {
        left[place_of(Operand::a, lane, i)] = static_cast<float>(own.a[i]);
        right[place_of(Operand::b, lane, i)] = static_cast<float>(own.b[i]);
        sum[place_of(Operand::accumulator, lane, i)] = own.c[i];
      }
    });
    for (int row = 0; row < tile_size; row += tile_side) {
      for (int k = 0; k < tile_side; ++k) {
        for (int col = 0; col < tile_side; ++col) {
          sum[row + col] += left[row + k] * right[k * tile_side + col];
        }
      }
    }
    for_offers<Multiply>(offers, [&](int lane, const Multiply& own) {
      for (int i = 0; i < fragment_size; ++i) own.d[i] = sum[place_of(Operand::accumulator, lane, i)];
    });
  }
};

template <class Offer>
Offer meet(Site site, unsigned mask, Offer offer) {
  meet_warp(site, mask, &offer, Offer::settle);
  return offer;
}

template <class Element>
void load_elements(Operand operand, Element* fragment, const Tile& from) {
  const int lane = lane_index();
  for (int i = 0; i < fragment_size; ++i) {
    std::memcpy(fragment + i, address_in(from, place_of(operand, lane, i)), sizeof(Element));
  }
}

}  // namespace

uint64_t shuffle(Site site, unsigned mask, uint64_t value, int source) {
  return meet(site, mask, Shuffle{value, source}).result;
}

unsigned ballot(Site site, unsigned mask, bool vote) { return meet(site, mask, Ballot{vote}).result; }

void load_fragment(Site site, Operand operand, void* fragment, Tile from) {
  if (operand == Operand::accumulator) {
    load_elements(operand, static_cast<float*>(fragment), from);
  } else {
    load_elements(operand, static_cast<BFloat16*>(fragment), from);
  }
  meet(site, all_lanes, Access{site, from});
}

void store_fragment(Site site, const float* fragment, Tile to) {
  meet(site, all_lanes, Access{site, to});
  const int lane = lane_index();
  for (int i = 0; i < fragment_size; ++i) {
    std::memcpy(address_in(to, place_of(Operand::accumulator, lane, i)), fragment + i, sizeof(float));
  }
}

void multiply_fragments(Site site, float* d, const void* a, const void* b, const float* c) {
  meet(site, all_lanes, Multiply{d, static_cast<const BFloat16*>(a), static_cast<const BFloat16*>(b), c});
}

}  // namespace heddle::emulator
