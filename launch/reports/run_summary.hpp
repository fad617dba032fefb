/// What reports and sweeps show of a run, finished or not, and how runs are grouped for comparison.
#pragma once

#include <map>
#include <set>

#include "io/data/objective.hpp"
#include "io/runs/data_overview.hpp"
#include "io/runs/status.hpp"
#include "launch/reports/history.hpp"
#include "launch/reports/scored_lines.hpp"
#include "model/blocks/model_chunk.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

/// What the means over seeds take from a run.
struct Scores {
  std::string recipe;
  uint64_t seed = 0;
  bool done = false;
  std::optional<double> nll;
  std::optional<double> bleu;
  std::string tokenizer;  ///< of that BLEU
  std::optional<double> accuracy = {};
  std::optional<double> macro_f1 = {};
};

struct RunSummary {
  std::string name;
  RunFolder folder;
  std::optional<Status> status;                 ///< none before it has begun
  std::map<std::string, std::string> settings;  ///< as resolved, for showing
  std::optional<Layout> layout;
  std::optional<ParameterCounts> parameters;
  DataOverview data;
  double fraction = 1;  ///< of that data
  std::string budget;   ///< such as "800 steps of 4096 tokens"
  std::string recipe;   ///< the same for runs that differ in the seed alone
  uint64_t seed = 0;
  ModelKind kind = ModelConfig().kind;
  BlockKind block = ModelConfig().block;
  bool is_mup = false;
  double learning_rate = 0;            ///< at its peak
  std::optional<Objective> objective;  ///< as train.objective has it
  History history;
  int64_t model_step = 0;  ///< that model.h5 ends at, if the run is done
  std::vector<std::string>
      translations;                   ///< of the validation set or its samples, if a report has fetched them
  std::optional<ScoredLines> scored;  ///< if they are of the whole set

  std::string state() const { return status ? name_of(status->state) : "pending"; }
  bool is(Status::State wanted) const { return status && status->state == wanted; }

  std::optional<double> best_nll() const;
  std::optional<double> last_nll() const;
  /// The validation that stands for the run: that at which model.h5 ends, or else the latest.
  const History::Validation* final_validation() const;
  /// With the best loss, and that validation's other scores.
  Scores scores() const;

  /// Each is empty while the run has not said what data it has, if that matters.
  std::string training_objective() const;
  std::string validation_objective() const;
};

struct Experiment {
  std::string title;
  std::vector<std::string> varied;  ///< the keys of the settings to show
  std::vector<RunSummary> runs;
};

/// The mean and standard deviation of a score over the seeds that are done.
struct SeedStatistic {
  int count = 0;
  std::optional<double> mean;
  std::optional<double> deviation;  ///< the sample's, of two or more
};

/// To so many decimals, or a dash if there is no finite number.
std::string rounded(std::optional<double> number, int digits);
std::string rounded(const SeedStatistic& statistic, int digits);

struct SeedMeans {
  SeedStatistic nll;
  std::map<std::string, SeedStatistic> bleu;  ///< for each tokeniser
  SeedStatistic accuracy;
  SeedStatistic macro_f1;

  /// Of one recipe. Only those that are done count, and of several with one seed the first.
  explicit SeedMeans(std::span<const Scores* const> seeds);
};

using RunList = std::vector<const RunSummary*>;

RunList list_of(std::span<const RunSummary> runs);

/// The runs of one recipe.
struct SeedGroup {
  RunList runs;

  /// The first run's without its seed, or else all their names.
  std::string name() const;
  SeedMeans means() const;
};

/// In the order of their first runs.
std::vector<SeedGroup> by_recipe(const RunList& runs);

/// Runs whose losses may be shown together.
struct ObjectiveGroup {
  std::string objective;  ///< empty if all runs have the same
  RunList runs;
};

/// In the order of their first runs.
std::vector<ObjectiveGroup> by_objective(std::span<const RunSummary> runs,
                                         std::string (RunSummary::*objective)()
                                             const = &RunSummary::validation_objective);

bool has_classifiers(const RunList& runs);

/// Those of their scores, each once. BLEU compares only where it is the same.
std::set<std::string> tokenizers_of(const RunList& runs);

inline std::string bleu_heading(const std::string& tokenizer) { return "BLEU (" + tokenizer + ')'; }

/// The run's BLEU, if it is by that tokeniser.
std::optional<double> bleu_by(const RunSummary& run, const std::string& tokenizer);

}  // namespace heddle
