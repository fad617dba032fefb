/// The text of a run's first validation set, for scoring its translations line by line.
#pragma once

#include "io/data/dataset_files.hpp"
#include "io/runs/run_folder.hpp"

namespace heddle {

std::string fingerprint_of(std::span<const TextPair> text);

std::vector<std::string> side_of(std::span<const TextPair> text, std::string TextPair::*side);

/// So that a report needs no dataset.
void keep_validation_text(const RunFolder& run, std::span<const TextPair> text);

/// The text with this fingerprint, as the run has kept it, or else from its datasets. Throws InputError if it
/// is in neither.
std::vector<TextPair> find_validation_text(const RunFolder& run, const std::string& fingerprint);

}  // namespace heddle
