#include "io/data/shuffle.hpp"

#include <memory>

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

Supply supply_of(Corpus corpus) {
  const auto all = std::make_shared<const Corpus>(std::move(corpus));
  return {all->totals(), [all](std::span<const int64_t> numbers) {
            Corpus some;
            for (const int64_t i : numbers) some.add(all->sources()[i], all->targets()[i]);
            return some;
          }};
}

Pair Shuffle::at(const Bookmark& mark) {
  if (mark.pass != pass_ || !window_.contains(mark.pairs)) move_window(mark);
  return pairs_[slots_[mark.pairs - window_.begin]];
}

void Shuffle::move_window(const Bookmark& mark) {
  const Range all{0, supply_.totals.pairs};
  if (!all.contains(mark.pairs)) throw Error("cannot draw a batch at pair {} of {}", mark.pairs, all.size());
  const Range window = intersect({mark.pairs, mark.pairs + window_pairs}, all);
  const Permutation order(all.size(), key_.at(mark.pass));
  std::vector<int64_t> numbers;
  for (int64_t i = window.begin; i < window.end; ++i) numbers.push_back(order[i]);

  std::vector<int64_t> ascending = numbers;
  std::ranges::sort(ascending);
  pairs_ = supply_.fetch(ascending);
  slots_.clear();
  for (const int64_t number : numbers) {
    slots_.push_back(std::ranges::lower_bound(ascending, number) - ascending.begin());
  }
  pass_ = mark.pass;
  window_ = window;
}

}  // namespace heddle
