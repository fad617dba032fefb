#include "launch/settings/frozen_tensors.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <set>

#include "launch/options/hints.hpp"
#include "model/blocks/model_chunk.hpp"
#include "trainer/optim/freezing.hpp"

namespace heddle {

namespace {

std::vector<std::string> tensor_names(const ModelConfig& model) {
  std::vector<std::string> names;
  for (const TensorShard& tensor : weights_of(model)) names.push_back(tensor.name);
  return names;
}

std::string advice_on_pattern(const std::string& pattern, const std::vector<std::string>& names) {
  if (std::ranges::count(pattern, '[') > std::ranges::count(pattern, ']'))
    return "a comma ends a pattern, so write [01] for 0 and 1";
  std::set<std::string> beginnings(names.begin(), names.end());
  std::set<std::string> outermost;
  for (const std::string& name : names) {
    outermost.insert(name.substr(0, name.find('/')));
    for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1))
      beginnings.insert(name.substr(0, slash));
  }
  const std::optional<std::string> hint =
      hint_for(boost::trim_right_copy_if(pattern, boost::is_any_of("/*")),
               std::vector<std::string>(beginnings.begin(), beginnings.end()));
  return hint.value_or(
      fmt::format("the names begin with {}, such as {}", fmt::join(outermost, ", "), names.back()));
}

}  // namespace

void check_frozen(const RunSettings& settings) {
  const std::vector<std::string>& patterns = settings.train.optimizer.frozen;
  if (patterns.empty()) return;
  const std::vector<std::string> names = tensor_names(settings.model);
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches_tensor(pattern, name); }))
      continue;
    throw InputError("train.freeze: '{}' matches no tensor of the model; {}", pattern,
                     advice_on_pattern(pattern, names));
  }
  if (std::ranges::all_of(names, frozen_by(patterns)))
    throw InputError("train.freeze matches every tensor of the model, so nothing is left to train");
}

void check_same_frozen(const std::vector<std::string>& earlier, const RunSettings& now,
                       const std::string& path) {
  const Parameters::Frozen was_frozen = frozen_by(earlier);
  const Parameters::Frozen is_frozen = frozen_by(now.train.optimizer.frozen);
  for (const std::string& name : tensor_names(now.model)) {
    if (was_frozen(name) == is_frozen(name)) continue;
    throw InputError(
        "train.freeze cannot change within a run: {} is {} in {}; begin a new run from its weights with "
        "--init",
        name, was_frozen(name) ? "frozen" : "trained", path);
  }
}

}  // namespace heddle
