#include "model/exchange/tensor_rules.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "model/layers/positions.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

std::optional<std::string> their_name(const TensorRule& rule, const std::string& ours) {
  const fs::path pattern(rule.ours);
  const fs::path path(ours);
  std::string name = rule.theirs;
  const auto matches = [&](const fs::path& wanted, const fs::path& part) {
    if (wanted == "*") boost::replace_first(name, "*", part.string());
    return wanted == "*" || wanted == part;
  };
  return std::ranges::equal(pattern, path, matches) ? std::optional(name) : std::nullopt;
}

/// Where our element (r, c) lies among their values.
int64_t their_index(Transform transform, int64_t r, int64_t c, int64_t rows, int64_t cols) {
  const auto deinterleaved = [](int64_t i, int64_t count) { return i / 2 + i % 2 * divide_up(count, 2); };
  switch (transform) {
    case Transform::transpose: return c * rows + r;
    case Transform::deinterleave_rows: return deinterleaved(r, rows) * cols + c;
    case Transform::deinterleave_cols: return r * cols + deinterleaved(c, cols);
    default: return r * cols + c;
  }
}

LazyTensor concatenated(const std::vector<TensorShard>& parts, Transform transform, const StoredModel& stored,
                        const ModelConfig& model) {
  std::vector<int64_t> shape = parts.front().shape;
  shape.front() = 0;
  for (const TensorShard& part : parts) shape.front() += part.rows.size();
  const TensorShard all = whole("", shape);
  if (transform == Transform::transpose) std::ranges::reverse(shape);
  return {shape, [=, &stored, &model] {
            std::vector<float> values;
            for (const TensorShard& part : parts) {
              values.resize(values.size() + part.size());
              stored.read(part, std::span(values).last(part.size()));
            }
            return transformed(transform, Direction::to_theirs, all, values, model);
          }};
}

}  // namespace

RuleMatch match(std::span<const TensorRule> rules, const std::string& ours) {
  for (const TensorRule& rule : rules) {
    if (const auto theirs = their_name(rule, ours)) return {&rule, *theirs};
  }
  throw Error("internal error: no rule exports the tensor {}", ours);
}

std::vector<float> transformed(Transform transform, Direction direction, const TensorShard& ours,
                               std::span<const float> values, const ModelConfig& model) {
  const double root = std::sqrt(model.d_model);
  const double factor = transform == Transform::times_root_d_model  ? root
                        : transform == Transform::over_root_d_model ? 1 / root
                                                                    : 1;
  std::vector<float> result(values.size());
  for (int64_t r = 0; r < ours.rows.size(); ++r) {
    for (int64_t c = 0; c < ours.cols.size(); ++c) {
      const int64_t here = r * ours.cols.size() + c;
      const int64_t there = their_index(transform, r, c, ours.rows.size(), ours.cols.size());
      direction == Direction::to_theirs ? result[there] = static_cast<float>(values[here] * factor)
                                        : result[here] = static_cast<float>(values[there] / factor);
    }
  }
  return result;
}

LazyTensors apply_rules(std::span<const TensorRule> rules, const StoredModel& stored,
                        const ModelConfig& model) {
  std::map<std::string, std::vector<TensorShard>> parts_of;
  for (const TensorShard& weight : stored.weights())
    parts_of[match(rules, weight.name).theirs].push_back(weight);
  LazyTensors tensors;
  for (auto& [name, parts] : parts_of) {
    std::ranges::sort(parts, {}, [&](const TensorShard& part) { return match(rules, part.name).rule; });
    tensors[name] = concatenated(parts, match(rules, parts.front().name).rule->transform, stored, model);
  }
  return tensors;
}

LazyTensor zeros(const std::vector<int64_t>& shape) {
  return {shape, [size = whole("", shape).size()] { return std::vector<float>(size); }};
}

LazyTensor sinusoid_matrix(const ModelConfig& model) {
  return {{model.max_positions, model.d_model},
          std::bind_front(sinusoids, model.max_positions, model.d_model)};
}

}  // namespace heddle
