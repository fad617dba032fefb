/// What a model records of the data that it was trained on, from which decoding takes its defaults.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/data/mixture.hpp"

namespace heddle {

/// Lengths are in tokens, without the prefix and EOS.
struct TrainingDataStats {
  /// What a target may have beyond `length_ratio` times its source, since short pairs vary most.
  static constexpr int64_t slack = 25;

  std::vector<std::string> prefixes;  ///< of the datasets, each once; "" for one that has none
  int64_t usual_source = 0;           ///< 99 of 100 sources are no longer
  int64_t longest_target = 0;
  double length_ratio = 1;          ///< 999 of 1,000 targets keep within it and the slack
  std::set<std::string> tags = {};  ///< words such as [de], with which sources begin and their targets do not
  bool has_line_ends = false;
  bool shortens = false;  ///< most targets of a dataset are under half as long as their sources
  std::optional<bool> has_second_texts = {};  ///< of labelled texts
};

/// Estimated from a fixed sample, which no seed or layout changes. Monolingual text has a record only if it
/// has line ends.
std::optional<TrainingDataStats> data_stats_of(const Mixture& data, const DataReaders& readers = {});

/// The record that suits both models of an ensemble. It has only the prefixes that both know.
std::optional<TrainingDataStats> common_record(const std::optional<TrainingDataStats>& a,
                                               const std::optional<TrainingDataStats>& b);

/// Empty if there is no record.
std::string to_json_text(const std::optional<TrainingDataStats>& record);
std::optional<TrainingDataStats> data_stats_from(const std::string& text, const std::string& origin);

}  // namespace heddle
