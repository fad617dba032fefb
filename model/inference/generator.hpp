/// From lines of text to what a decoder lets follow them.
#pragma once

#include "model/inference/search.hpp"

namespace heddle {

struct Completion {
  std::string text;    ///< what follows the line as it was typed
  int64_t unread = 0;  ///< pieces at the start of the line, for which the context had no room
};

/// All ranks make each call together, with the same lines, and all get every sequel.
class Generator {
 public:
  struct Settings {
    int64_t new_tokens = 100;
    std::optional<Sampling> sampling;  ///< or else it is greedy
    int64_t context = 512;             ///< the most tokens of a line and its sequel, with EOS
    int64_t batch_tokens = 2048;       ///< of prompts
  };

  /// Several models are an ensemble.
  Generator(std::span<const ModelView> models, const Settings& settings);

  /// A sample depends on its line's number, and so on how many lines came `before` these.
  std::vector<Completion> continue_lines(std::span<const std::string> lines, int64_t before = 0);

 private:
  ModelView model_;
  SearchSettings settings_;
  int64_t longest_prompt_;
  int64_t batch_tokens_;
  Search search_;
};

}  // namespace heddle
