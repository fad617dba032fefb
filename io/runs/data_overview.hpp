/// A run's data.json: what a report needs to know of the data, which may be far away by then.
#pragma once

#include <optional>

#include "io/runs/run_folder.hpp"

namespace heddle {

struct DataOverview {
  static constexpr size_t most_samples = 5;

  std::string fingerprint;
  std::string validation;               ///< the fingerprint of the first set's text
  int64_t vocabulary = 0;               ///< its size
  std::vector<std::string> sources;     ///< the first few of that set
  std::vector<std::string> references;  ///< as many
  std::string source_language;          ///< of that whole set, where its script tells it
  std::string reference_language;
  bool has_pairs = false;  ///< among the datasets; neither is set if the file does not say
  bool has_text = false;   ///< in one language
  int64_t classes = 0;     ///< of labelled texts
};

void write_overview(const RunFolder& run, const DataOverview& overview);

/// Nothing if the file is missing or damaged.
std::optional<DataOverview> read_overview(const RunFolder& run);

}  // namespace heddle
