#include "io/data/epoch_shuffle.hpp"

#include <cmath>
#include <numeric>

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// The pairs at these places of an order.
Corpus fetch_in_order(const DataSource& data, const Permutation& order, std::span<const int64_t> places) {
  std::vector<int64_t> numbers;
  for (const int64_t place : places) numbers.push_back(order[place]);
  std::vector<int64_t> ascending = numbers;
  std::ranges::sort(ascending);
  const Corpus stored = data.fetch(ascending);
  Corpus pairs;
  for (const int64_t number : numbers)
    pairs.add(stored[std::ranges::lower_bound(ascending, number) - ascending.begin()]);
  return pairs;
}

}  // namespace

Totals fraction_of(Totals whole, double fraction) {
  const double pairs = std::max(1.0, std::round(fraction * static_cast<double>(whole.pairs)));
  const double share = pairs / static_cast<double>(whole.pairs);
  for (int64_t* count : {&whole.pairs, &whole.source_tokens, &whole.target_tokens}) {
    *count = std::llround(share * static_cast<double>(*count));
  }
  return whole;
}

DataSource fraction_of(DataSource whole, double fraction) {
  const Totals totals = fraction_of(whole.totals, fraction);
  if (totals.pairs == whole.totals.pairs) return whole;
  const Permutation order(whole.totals.pairs, Random(0).at("fraction"));
  return {.totals = totals,
          .fetch = std::bind_front(fetch_in_order, std::move(whole), order),
          .tokens_are_counted = false};
}

Pair EpochShuffle::at(const DatasetPosition& position) {
  if (position.epoch != epoch_ || !window_.contains(position.pairs)) move_window(position);
  return pairs_[position.pairs - window_.begin];
}

void EpochShuffle::move_window(const DatasetPosition& position) {
  const Range all{0, data_.totals.pairs};
  if (!all.contains(position.pairs))
    throw Error("cannot begin a batch at pair {} of {}", position.pairs, all.size());
  const Range window = intersect({position.pairs, position.pairs + data_.window_pairs}, all);
  std::vector<int64_t> places(window.size());
  std::iota(places.begin(), places.end(), window.begin);
  pairs_ = fetch_in_order(data_, Permutation(all.size(), key_.at(position.epoch)), places);
  epoch_ = position.epoch;
  window_ = window;
}

}  // namespace heddle
