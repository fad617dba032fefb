/// The likeliest tokens of this rank's share of the vocabulary, or the likeliest of a classifier's classes.
#pragma once

#include "model/core/layer_context.hpp"

namespace heddle {

/// The floats in a row of LogitSummary.
constexpr int64_t summary_floats = sizeof(LogitSummary) / sizeof(float);

/// It lies in one block of memory, so that the host waits once to download it.
class Prediction {
 public:
  Prediction() = default;

  /// In kept memory, with `count` candidates for each row.
  Prediction(int64_t rows, int64_t count, LayerContext& context)
      : rows_(rows),
        count_(count),
        bytes_(context.memory.kept().array<std::byte>(rows *
                                                      (sizeof(LogitSummary) + count * sizeof(Candidate)))) {}

  /// In a copy of another's `bytes`.
  Prediction(int64_t count, std::span<std::byte> bytes)
      : rows_(static_cast<int64_t>(bytes.size() / (sizeof(LogitSummary) + count * sizeof(Candidate)))),
        count_(count),
        bytes_(bytes) {}

  int64_t rows() const { return rows_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  LogitSummary* summary(int64_t row) const { return reinterpret_cast<LogitSummary*>(bytes_.data()) + row; }

  /// Of these rows, one after another, each with the best first.
  std::span<Candidate> best(Range rows) const {
    return {reinterpret_cast<Candidate*>(summary(rows_)) + rows.begin * count_,
            static_cast<size_t>(rows.size() * count_)};
  }

  /// Computes these rows from their logits.
  void fill(Range rows, SummarizeLogits logits, LayerContext& context) const {
    context.run(TopLogits{logits.logits, logits.ids, count_, best(rows)});
    logits.summaries = {reinterpret_cast<std::byte*>(summary(rows.begin)), DType::fp32, rows.size(),
                        summary_floats};
    context.run(logits);
  }

 private:
  int64_t rows_ = 0;
  int64_t count_ = 0;
  std::span<std::byte> bytes_;
};

}  // namespace heddle
