/// What a command sets, and which of that comes from shipped configs. Those change from release to release,
/// so they yield to the run or the model that a command goes on from.
#pragma once

#include <set>
#include <string>

#include "launch/settings/overrides.hpp"

namespace heddle {

struct GivenSettings {
  Overrides values;
  std::set<std::string> shipped = {};  ///< the keys whose values come from a shipped config

  /// Of a --config.
  static GivenSettings of_config(const std::string& name);
  /// Of one that has been read, and has these values.
  static GivenSettings of_config(const std::string& name, const Overrides& values);

  /// For random weights: all of them. A shipped model.kv-heads falls to the nearest that divides model.heads.
  Overrides for_a_new_model() const;
  /// For --init: without the shipped settings of the model, but for its dropout and attention dropout.
  Overrides for_a_trained_model() const;
  /// For a run that is resumed or branched: without any shipped setting.
  Overrides for_an_earlier_run() const;

  /// The shipped keys whose values the settings do not have.
  std::vector<std::string> unused_in(const RunSettings& settings) const;
};

GivenSettings over(const GivenSettings& upper, const GivenSettings& lower);

/// Adds what --init means where the command is silent, as shipped settings. That is all of `--config
/// fine-tune` unless the budget is in steps, tokens or FLOPs. Then it is nothing if a shipped config is
/// given, and for a model with heddle's own vocabulary, which may go on pretraining, only the warm-up and the
/// learning rate.
GivenSettings with_fine_tuning_defaults(GivenSettings given, bool has_imported_tokenizer);

}  // namespace heddle
