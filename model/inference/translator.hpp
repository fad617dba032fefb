/// From lines of text to their translations.
#pragma once

#include "model/inference/search.hpp"
#include "model/inference/source_splitter.hpp"

namespace heddle {

struct Translation {
  std::string text;
  double score = 0;
  std::vector<int32_t> pieces;  ///< without EOS, if the line was translated at once
  bool is_cut = false;          ///< it, or a part of it, has met the length limit
};

struct TranslatedLine {
  std::vector<Translation> best;  ///< never none: a blank line has one empty translation
  SourceParts parts;
};

/// All ranks make each call together, with the same lines, and all get every translation.
class Translator {
 public:
  struct Settings {
    SearchSettings search;
    int64_t max_length = 256;                ///< pieces of source that are translated at once
    int64_t batch_tokens = 2048;             ///< of source
    std::optional<std::string> prefix = {};  ///< to go before each source, in place of the model's own
    bool splits_sentences = true;
    bool follows_training_lengths =
        true;  ///< or else a translation has at most `extra_length` beyond its source
  };

  /// Several models are an ensemble.
  Translator(std::span<const ModelView> models, const Settings& settings);
  Translator(const ModelView& model, const Settings& settings) : Translator({&model, 1}, settings) {}

  /// A sample depends on its line's number, and so on how many lines came `before` these.
  std::vector<TranslatedLine> translate(std::span<const std::string> lines, int64_t before = 0);

 private:
  ModelView model_;
  Settings settings_;
  TaskPrefix prefix_;
  SourceSplitter splitter_;
  Search search_;
};

}  // namespace heddle
