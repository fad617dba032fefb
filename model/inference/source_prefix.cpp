#include "model/inference/source_prefix.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

std::optional<TrainingDataStats> common_training_record(std::span<const ModelView> models) {
  std::optional<TrainingDataStats> record;
  for (const ModelView& model : models) record = common_record(record, model.trained_on);
  return record;
}

TaskPrefix::TaskPrefix(Vocabulary vocabulary, const std::optional<TrainingDataStats>& trained_on,
                       const std::optional<std::string>& chosen)
    : vocabulary_(std::move(vocabulary)) {
  const TrainingDataStats record = trained_on.value_or(TrainingDataStats{.prefixes = {""}});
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

/// As heddle's own vocabularies see it. An imported one applies no normaliser but its own.
std::string TaskPrefix::normalized(std::string_view text) const {
  return boost::trim_copy(vocabulary_.is_imported() ? std::string(text) : canonical(text));
}

TaskPrefix::Source TaskPrefix::source_of(const std::string& prefix, std::string text,
                                         std::string_view whole) const {
  Source source{vocabulary_.encode(prefix), std::move(text)};
  source.tokens = vocabulary_.encode(vocabulary_.is_imported() ? whole : source.text);
  if (!vocabulary_.is_imported())
    source.tokens.insert(source.tokens.begin(), source.prefix.begin(), source.prefix.end());
  return source;
}

TaskPrefix::Source TaskPrefix::apply(std::string_view line, int64_t number) const {
  const std::string text = known_.empty() ? "" : normalized(line);
  for (const std::string& prefix : known_) {
    if (has_prefix(text, prefix))
      return source_of(prefix, boost::trim_copy(text.substr(prefix.size())), line);
  }
  if (default_ || is_blank_line(line)) {
    const std::string prefix = default_.value_or("");
    return source_of(prefix, std::string(line),
                     prefix.empty() ? std::string(line) : fmt::format("{} {}", prefix, line));
  }
  throw InputError(
      "the model was trained with several prefixes, and line {} has none of them; give --prefix '{}'", number,
      fmt::join(known_, "' or --prefix '"));
}

}  // namespace heddle
