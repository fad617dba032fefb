/// An experiment as results.csv: a row for each run.
#pragma once

#include "launch/reports/run_summary.hpp"

namespace heddle {

/// A run's cells as text, so that a table in which one run has changed formats no other again. The means
/// over its seeds go between them.
struct ResultLine {
  std::string first_cells;
  std::string last_cells;
  Scores scores;
};

ResultLine result_line(const RunSummary& run, std::span<const std::string> varied);

std::string results_csv(std::span<const std::string> varied, std::span<const ResultLine> lines);

}  // namespace heddle
