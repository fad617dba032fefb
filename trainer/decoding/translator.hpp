/// From lines of text to their translations.
#pragma once

#include "trainer/decoding/search.hpp"

namespace heddle {

struct Translation {
  std::string text;
  double score = 0;
  std::vector<int32_t> pieces;  ///< without EOS, if the line was translated at once
};

struct TranslatedLine {
  std::vector<Translation> best;  ///< never none: a blank line has one empty translation
  int64_t parts = 0;              ///< more than one if the line was too long to translate at once
};

/// All ranks make each call together, with the same lines, and all get every translation.
class Translator {
 public:
  struct Settings {
    SearchSettings search;
    int64_t max_length = 256;     ///< pieces of source that are translated at once
    int64_t batch_tokens = 2048;  ///< of source
    std::string prefix = {};      ///< words to go before each source
  };

  /// Several models are an ensemble.
  Translator(std::span<const ModelView> models, Settings settings)
      : model_(models.front()),
        settings_(std::move(settings)),
        prefix_(model_.vocabulary.encode(settings_.prefix)),
        search_(models, settings_.search) {}
  Translator(const ModelView& model, Settings settings) : Translator({&model, 1}, std::move(settings)) {}

  /// A sample depends on its line's number, and so on how many lines came `before` these.
  std::vector<TranslatedLine> translate(std::span<const std::string> lines, int64_t before = 0);

 private:
  std::vector<std::vector<int32_t>> parts_of(const std::string& line) const;

  ModelView model_;
  Settings settings_;
  std::vector<int32_t> prefix_;
  Search search_;
};

}  // namespace heddle
