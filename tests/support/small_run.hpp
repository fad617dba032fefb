/// A small dataset and model whose sizes divide by nothing, for tests that train through the program.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "io/storage/files.hpp"
#include "tests/support/program.hpp"

namespace heddle {

using Metrics = std::vector<nlohmann::json>;
using ResultRow = std::map<std::string, std::string>;
using Tensors = std::map<std::string, std::vector<float>>;

inline const Words two_by_two = {"--parallel.tensor", "2", "--parallel.pipeline", "2"};

inline Words until_step(int64_t last) { return {"--train.steps", std::to_string(last)}; }

/// Lines of made-up words, and the same backwards in capitals. The first `count` are the same for a seed.
std::pair<std::string, std::string> mirrored_text(int count, unsigned seed);

/// A TSV of those lines as pairs of texts, each labelled with the first vowel.
std::string labelled_table(int count, unsigned seed);

/// What the AnyConfig tests check: the name or the file in HEDDLE_TEST_CONFIG, or else each file in
/// tests/configs.
Words configs_to_check();

class SmallRun {
 public:
  enum class Data { pairs, text, labels };

  /// Prepares `data`, and writes `small.ini`: 10 steps in fp32 with dropout, one thread, on the CPU.
  explicit SmallRun(Data data);
  SmallRun() : SmallRun(Data::pairs) {}

  /// Labelled pairs of texts for a config that names a model.pooler-activation, text in one language for
  /// another that names a model.kind, and else pairs.
  static Data data_for(const std::string& config);

  const Scratch& folder() const { return folder_; }
  std::string path(const std::string& name) const { return folder_ / name; }

  /// Prepares another dataset, from `pairs` training pairs.
  std::string prepare(const std::string& name, int pairs, const Words& vocabulary) const;

  /// The arguments of `heddle` that train the run of this name.
  Words training(const std::string& name) const;

  /// More arguments, which take from a config all but the small run's own sizes and settings.
  Words like(const std::string& config) const;

  /// As `training`, for a sweep, which takes 4 steps and searches greedily.
  Words sweeping(const std::string& name) const;

  /// A sweep's results.csv without the seconds and the causes. No other cell may hold a comma.
  std::vector<ResultRow> results(const std::string& name) const;

  /// Trains, however that ends.
  Outcome attempt(const std::string& name, const Words& more = {}, int ranks = 1) const;

  /// Throws unless training succeeds.
  Metrics train(const std::string& name, const Words& more = {}, int ranks = 1) const;

  /// Whether the two runs have the same model.h5, bit for bit.
  bool same_model(const std::string& name, const std::string& other) const;

  Metrics metrics(const std::string& name) const;
  std::string checkpoint(const std::string& name, int step) const;
  /// Ascending, with -1 for whatever else is in checkpoints/.
  std::vector<int> saved_steps(const std::string& name) const;

  /// What `heddle inspect` says of it.
  nlohmann::json facts(const std::string& name) const;

  int64_t steps_logged(const std::string& name) const;
  /// Until a run in the background has logged so many.
  void wait_for_steps(const std::string& name, int64_t count = 5) const;

  /// Adam's first moment or Muon's momentum holds them, if the checkpoint of step 1 was kept.
  Tensors first_gradients(const std::string& name) const;

 private:
  Scratch folder_;
};

/// The weights of a model or a checkpoint or, with a prefix, a moment of them.
Tensors tensors_of(const std::string& model, const std::string& prefix = "");

/// The same tokens in every step, and losses and gradient norms within these relative tolerances.
testing::AssertionResult same_curve(const Metrics& found, const Metrics& expected, double loss = 1e-4,
                                    double grad_norm = 1e-3);

/// Each tensor within `relative` of its largest value, or within `floor`.
testing::AssertionResult same_tensors(const Tensors& found, const Tensors& expected, double relative,
                                      double floor);

}  // namespace heddle
