/// A run as a comparison sees it, finished or not.
#pragma once

#include <map>

#include "io/runs/overview.hpp"
#include "io/runs/status.hpp"
#include "model/stage.hpp"
#include "parallel/groups/layout.hpp"
#include "trainer/experiments/history.hpp"

namespace heddle {

struct Trial {
  std::string name;
  RunFolder folder;
  std::optional<Status> status;                 ///< none before it has begun
  std::map<std::string, std::string> settings;  ///< as resolved, for showing
  std::optional<Layout> layout;
  std::optional<ParameterCounts> parameters;
  DataOverview data;
  double fraction = 1;  ///< of that data
  std::string budget;   ///< such as "800 steps of 4096 tokens"
  std::string recipe;   ///< the same for trials that differ in the seed alone
  uint64_t seed = 0;
  History history;
  int64_t model_step = 0;                 ///< that model.h5 ends at, if the run is done
  std::vector<std::string> translations;  ///< of the data's samples, if a report has fetched them

  std::string state() const { return status ? name_of(status->state) : "pending"; }
  bool is(Status::State wanted) const { return status && status->state == wanted; }

  std::optional<double> best_nll() const;
  std::optional<double> last_nll() const;
  /// The validation that stands for the run: that at which model.h5 ends, or else the latest.
  const History::Validation* final_validation() const;
  std::optional<double> bleu() const;
};

struct Experiment {
  std::string title;
  std::vector<std::string> varied;  ///< the keys of the settings to show
  std::vector<Trial> trials;
};

/// Of a score over the seeds that are done.
struct Spread {
  int count = 0;
  std::optional<double> mean;
  std::optional<double> deviation;  ///< the sample's, of two or more
};

/// To so many decimals, or a dash if there is no finite number.
std::string rounded(std::optional<double> number, int digits);
std::string rounded(const Spread& spread, int digits);

/// The trials of one recipe.
struct Seeds {
  std::vector<const Trial*> trials;

  /// The first trial's without its seed, or else all their names.
  std::string name() const;
  /// Those that are done, and of several with one seed the first.
  std::vector<const Trial*> done() const;
  Spread spread_of(std::optional<double> (Trial::*score)() const) const;
};

/// In the order of their first trials.
std::vector<Seeds> by_recipe(std::span<const Trial> trials);

}  // namespace heddle
