/// A packed batch in the order of a recurrence: at each time step, the sentences that have not ended.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "model/kernels/tokens.hpp"

namespace heddle {

/// Sentences are numbered from the longest to the shortest, so those of a step are the first of the step
/// before.
class TimeSteps {
 public:
  TimeSteps(std::span<const Span> spans, bool reverse) : spans_(spans.size()) {
    std::iota(spans_.begin(), spans_.end(), 0);
    std::ranges::stable_sort(spans_, std::greater(), [&](int64_t index) { return spans[index].queries; });
    for (const int64_t index : spans_) {
      const Span& span = spans[index];
      rows_.resize(std::max<int64_t>(count(), span.queries));
      for (int32_t step = 0; step < span.queries; ++step)
        rows_[step].push_back(span.first_query + (reverse ? span.queries - 1 - step : step));
    }
  }

  int64_t count() const { return std::ssize(rows_); }
  int64_t span_of(int64_t sentence) const { return spans_[sentence]; }

  /// Each sentence's row at this step. There are none after the last.
  std::span<const int64_t> rows(int64_t step) const {
    return step < count() ? std::span(rows_[step]) : std::span<const int64_t>();
  }

 private:
  std::vector<int64_t> spans_;
  std::vector<std::vector<int64_t>> rows_;
};

}  // namespace heddle
