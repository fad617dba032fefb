/// What `heddle sweep` is asked to do, and the check of every variant that comes before any starts.
#pragma once

#include "launch/experiments/sweep_results.hpp"
#include "launch/experiments/variants.hpp"
#include "launch/settings/target_cluster.hpp"
#include "launch/train/request.hpp"

namespace heddle {

struct SweepRequest {
  TrainRequest common;  ///< its `out` is the sweep's folder
  std::vector<Variant> variants;
  bool has_imported_tokenizer = false;  ///< known only with --init
  bool dry_run = false;
  TargetClusterOptions target;  ///< of a dry run

  SweepFolder folder() const { return SweepFolder(common.out); }
  TrainRequest training_of(const Variant& variant) const;
};

SweepRequest read_sweep_request(Arguments arguments);

struct CheckedVariant {
  enum class Standing {
    pending,
    ended,    ///< with these settings it is done, or has diverged
    damaged,  ///< it has no checkpoint left to go on from, and would fail
    refused,
  };

  Variant variant;
  Standing standing = Standing::pending;
  std::string remark;
  std::optional<ParallelPlan> plan;  ///< unless it was refused before it had one
  int64_t step = 0;                  ///< that it goes on from
  /// The variants with smaller budgets whose steps it can take over, the longest first.
  std::vector<fs::path> trunks = {};
  int64_t trunk_step = 0;  ///< where the first of those begins to cool down
};

struct CheckedSweep {
  int64_t vocabulary;
  std::vector<CheckedVariant> variants;

  /// Throws a SharedError that names each variant that is refused.
  void require_all() const;

  /// Writes sweep.json and results.csv. It is for one rank, which holds the sweep's lock.
  SweepResults publish(const SweepFolder& sweep) const;
};

/// Gives a variant's settings and plan in the job that will train it. Whatever it throws, it throws on all
/// ranks.
using VariantPlanner = std::function<ParallelPlan(const Variant&, const Overrides&, Mixture&)>;

/// All ranks call it together, for a job of `ranks`. It changes no file.
CheckedSweep check_sweep(const SweepRequest& request, const World& world, int ranks,
                         const VariantPlanner& planner);

}  // namespace heddle
