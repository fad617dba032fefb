/// Half-open ranges, and the one rule by which anything is split over ranks or threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace heddle {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool contains(int64_t i) const { return begin <= i && i < end; }
  constexpr Range shifted(int64_t by) const { return {begin + by, end + by}; }
  constexpr Range scaled(int64_t by) const { return {begin * by, end * by}; }
  friend constexpr bool operator==(Range, Range) = default;
};

constexpr Range intersect(Range a, Range b) {
  const int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

/// Part `index` of [0, count) cut into `parts` ranges whose sizes differ by at most one.
constexpr Range split(int64_t count, int64_t parts, int64_t index) {
  return {count * index / parts, count * (index + 1) / parts};
}

constexpr int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return divide_up(count, multiple) * multiple; }

}  // namespace heddle
