#include "model/families/tensor_rules.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

struct RuleMatch {
  const TensorRule* rule;
  std::string theirs;  ///< with each * filled in
};

std::optional<RuleMatch> first_match(std::span<const TensorRule> rules, const ModelConfig& model,
                                     const std::string& ours) {
  using Path = std::filesystem::path;
  const Path path(ours);
  for (const TensorRule& rule : rules) {
    if (rule.only_if != nullptr && !(model.*rule.only_if)) continue;
    std::string name = rule.theirs;
    const auto matches = [&](const Path& wanted, const Path& part) {
      if (wanted == "*") boost::replace_first(name, "*", part.string());
      return wanted == "*" || wanted == part;
    };
    if (std::ranges::equal(Path(rule.ours), path, matches)) return RuleMatch{&rule, name};
  }
  return std::nullopt;
}

/// For each of their names, our tensors in the order of their rules.
using Groups = std::map<std::string, std::map<const TensorRule*, std::string>>;

Groups groups_of(std::span<const TensorRule> rules, const ModelConfig& model, const LazyTensors& ours) {
  Groups groups;
  for (const auto& [name, tensor] : ours) {
    const std::optional<RuleMatch> found = first_match(rules, model, name);
    if (!found) throw Error("internal error: no rule has the tensor {}", name);
    groups[found->theirs][found->rule] = name;
  }
  return groups;
}

enum class Direction { to_theirs, to_ours };

IndexMap deinterleaving(int64_t count, Direction direction) {
  const int64_t evens = divide_up(count, 2);
  if (direction == Direction::to_ours) return [evens](int64_t i) { return i / 2 + i % 2 * evens; };
  return [evens](int64_t i) { return i < evens ? 2 * i : 2 * (i - evens) + 1; };
}

LazyTensor transformed(const LazyTensor& tensor, Transform transform, Direction direction) {
  switch (transform) {
    case Transform::transpose: return tensor.shape.size() == 2 ? transposed(tensor) : tensor;
    case Transform::as_row:
      if (direction == Direction::to_theirs) return transposed(tensor);
      return {{tensor.shape.back()}, transposed(tensor).read};
    case Transform::deinterleave_rows:
      return with_rows_reordered(tensor, deinterleaving(tensor.rows().size(), direction));
    case Transform::deinterleave_cols:
      return with_cols_reordered(tensor, deinterleaving(tensor.cols().size(), direction));
    default: return tensor;
  }
}

}  // namespace

std::optional<std::string> their_name(std::span<const TensorRule> rules, const ModelConfig& model,
                                      const std::string& ours) {
  const std::optional<RuleMatch> found = first_match(rules, model, ours);
  return found ? std::optional(found->theirs) : std::nullopt;
}

LazyTensors to_theirs(std::span<const TensorRule> rules, const ModelConfig& model, const LazyTensors& ours) {
  LazyTensors theirs;
  for (const auto& [name, group] : groups_of(rules, model, ours)) {
    std::vector<LazyTensor> parts;
    for (const auto& [rule, part] : group) parts.push_back(ours.at(part));
    theirs[name] = transformed(stacked(parts), group.begin()->first->transform, Direction::to_theirs);
  }
  return theirs;
}

LazyTensors to_ours(std::span<const TensorRule> rules, const ModelConfig& model,
                    std::span<const TensorShard> wanted, const TensorLookup& theirs) {
  LazyTensors ours;
  for (const TensorShard& weight : wanted) ours[weight.name].shape = weight.shape;
  const LazyTensors expected = to_theirs(rules, model, ours);
  for (const auto& [name, group] : groups_of(rules, model, ours)) {
    const LazyTensor all = transformed(theirs(name, expected.at(name).shape), group.begin()->first->transform,
                                       Direction::to_ours);
    Range rows;
    for (const auto& [rule, part] : group) {
      rows = ours[part].rows().shifted(rows.end);
      ours[part] = rows_of(all, rows);
    }
  }
  return ours;
}

}  // namespace heddle
