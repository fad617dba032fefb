/// Whole corpora in memory, which the program itself never holds.
#pragma once

#include <numeric>

#include "io/data/dataset.hpp"

namespace heddle {

/// Its copies share the corpus.
inline DataSource data_source_of(Corpus corpus) {
  const auto all = std::make_shared<const Corpus>(std::move(corpus));
  return {all->totals(), [all](std::span<const int64_t> numbers) {
            Corpus some;
            for (const int64_t i : numbers) some.add(all->sources()[i], all->targets()[i]);
            return some;
          }};
}

/// All of them, in the order in which they are stored.
inline Corpus training_pairs(const Dataset& dataset) {
  std::vector<int64_t> numbers(dataset.training_totals().pairs);
  std::iota(numbers.begin(), numbers.end(), 0);
  return dataset.data_source(1).fetch(numbers);
}

}  // namespace heddle
