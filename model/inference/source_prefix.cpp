#include "model/inference/source_prefix.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// As a vocabulary sees it.
std::string normalized(std::string_view text) { return boost::trim_copy(canonical(text)); }

}  // namespace

std::optional<TrainingDataStats> common_training_record(std::span<const ModelView> models) {
  std::optional<TrainingDataStats> record;
  for (const ModelView& model : models) record = common_record(record, model.trained_on);
  return record;
}

TaskPrefix::TaskPrefix(std::span<const ModelView> models, const std::optional<std::string>& chosen)
    : vocabulary_(models.front().vocabulary) {
  const TrainingDataStats record =
      common_training_record(models).value_or(TrainingDataStats{.prefixes = {""}});
  std::set<std::string> prefixes;
  for (const std::string& prefix : record.prefixes) prefixes.insert(normalized(prefix));
  if (prefixes.empty() && !chosen)
    throw InputError("the models were trained with different prefixes; choose one with --prefix");
  // Data without a recorded prefix may have had any in its text.
  const bool takes_any = prefixes.erase("") > 0 || prefixes.empty();
  if (chosen) {
    default_ = normalized(*chosen);
    const auto is_its_prefix = [&](const std::string& prefix) { return has_prefix(*default_, prefix); };
    if (!takes_any && !default_->empty() && std::ranges::none_of(prefixes, is_its_prefix)) {
      throw InputError("--prefix '{}': the model was trained with '{}'; give that, or --no-prefix for none",
                       *chosen, fmt::join(prefixes, "' or '"));
    }
    if (!default_->empty()) prefixes.insert(*default_);
  } else if (takes_any || prefixes.size() == 1) {
    default_ = takes_any ? "" : *prefixes.begin();
  }
  known_.assign(prefixes.rbegin(), prefixes.rend());
}

TaskPrefix::Source TaskPrefix::apply(std::string_view line, int64_t number) const {
  const std::string text = known_.empty() ? "" : normalized(line);
  for (const std::string& prefix : known_) {
    if (has_prefix(text, prefix))
      return {vocabulary_.encode(prefix), boost::trim_copy(text.substr(prefix.size()))};
  }
  if (default_ || is_blank_line(line)) return {vocabulary_.encode(default_.value_or("")), std::string(line)};
  throw InputError(
      "the model was trained with several prefixes, and line {} has none of them; give --prefix '{}'", number,
      fmt::join(known_, "' or --prefix '"));
}

}  // namespace heddle
