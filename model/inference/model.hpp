/// A trained model, or an ensemble of them, as the commands use it: text in, results out.
#pragma once

#include "io/data/corpus.hpp"
#include "io/data/dataset_files.hpp"
#include "model/backend/backend.hpp"
#include "model/inference/open_models.hpp"
#include "model/inference/search.hpp"
#include "model/inference/source_splitter.hpp"

namespace heddle {

struct LoadOptions {
  Capability needed;
  std::optional<DeviceKind> device = {};         ///< none: a GPU if there is one
  std::optional<DType> precision = DType::fp32;  ///< none: what the device prefers
  Layout layout = {};                            ///< of one stage
  std::optional<int64_t> batch_tokens = {};      ///< none: what suits the device
  std::optional<int64_t> context = {};           ///< none: its model.max-positions
};

struct TranslateSettings {
  static constexpr int64_t usual_extra_length = 50;

  SearchSettings search;
  /// Tokens that a translation may have beyond its source's. If none is given, the usual number, and more if
  /// the training targets were longer than their sources.
  std::optional<int64_t> extra_length = {};
  std::optional<int64_t> max_new_tokens = {};  ///< a limit in place of that one
  /// Tokens of source that are translated at once. If none is given, the model's `usual_max_length`.
  std::optional<int64_t> max_length = {};
  std::optional<std::string> prefix = {};  ///< to go before each source, in place of the model's own
  bool splits_sentences = true;
};

struct TranslatedLine {
  /// At least one, which for a blank line is empty. Only a line that is translated at once has their tokens.
  std::vector<Hypothesis> best;
  SourceParts parts;
};

struct GenerateSettings {
  int64_t max_new_tokens = 100;
  std::optional<Sampling> sampling;  ///< or else it is greedy
  Penalties penalties = {};
};

struct Completion {
  std::string text;            ///< what follows the prompt as it was typed, or an encoder-decoder's answer
  int64_t dropped_tokens = 0;  ///< at the start of the prompt, for which the context had no room
  int64_t parts = 1;           ///< in which an encoder-decoder has read the prompt
};

struct TextScore {
  double log_probability = 0;
  int64_t tokens = 0;  ///< of the target, with EOS
};

struct MaskCandidate {
  std::string text;  ///< behind ## if it joins the token before it
  double probability = 0;
};

/// For each mask of a line its candidates, the likeliest first.
using FilledMasks = std::vector<std::vector<MaskCandidate>>;

/// All ranks make each call together, with the same text, and all get every result. `before` counts the lines
/// that came before these, since samples and messages depend on a line's number.
class Model {
 public:
  /// Several paths are an ensemble. Each replica gets a copy, of which each rank reads only its own shard.
  static Model load(std::span<const fs::path> paths, const World& world, const LoadOptions& options);

  /// Borrows weights that are already loaded.
  Model(std::vector<ModelView> views, int64_t batch_tokens, std::optional<int64_t> context = {});

  /// Of an ensemble's first model.
  const ModelView& view() const { return views_.front(); }
  /// The most tokens that `generate`, `fill` and `embed` read at once, with EOS.
  int64_t context() const { return context_; }
  int64_t batch_tokens() const { return batch_tokens_; }
  /// An imported model reads a line whole, as in transformers, unless it is very long.
  int64_t usual_max_length() const { return view().vocabulary.is_imported() ? 4096 : 256; }
  /// Only of a model that was loaded.
  const Backend& backend() const;
  std::span<const StoredModel> files() const;

  /// Refuses a task prefix as `translate` and `score` would.
  void check_prefix(const std::optional<std::string>& prefix) const;

  std::vector<TranslatedLine> translate(std::span<const std::string> lines, const TranslateSettings& settings,
                                        int64_t before = 0);

  /// A decoder continues each prompt, and an encoder-decoder reads it as a source.
  std::vector<Completion> generate(std::span<const std::string> prompts, const GenerateSettings& settings,
                                   int64_t before = 0);

  /// ln P(target | source) for each pair, EOS included. A model that has no source ignores them.
  std::vector<TextScore> score(std::span<const TextPair> pairs, const std::optional<std::string>& prefix,
                               int64_t before = 0);
  std::vector<double> score(const Sentences& sources, const Sentences& targets);

  /// So many candidates for each <mask> or [MASK], none of them blank. This and `embed` read a line that is
  /// longer than the context in parts, as `prepare` cuts it.
  std::vector<FilledMasks> fill(std::span<const std::string> lines, int64_t count);

  /// For each line, the mean of the last hidden states over its tokens, EOS included.
  std::vector<std::vector<double>> embed(std::span<const std::string> lines);

  /// For forward passes of one's own, through an ensemble's first model.
  ModelRunner& runner() { return search_.session().runner(); }

 private:
  struct Loaded;

  std::shared_ptr<const Loaded> loaded_;
  std::vector<ModelView> views_;
  int64_t batch_tokens_;
  int64_t context_;
  Search search_;
};

}  // namespace heddle
