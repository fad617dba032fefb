#include "trainer/run/pretrained_weights.hpp"

#include <fmt/ranges.h>

#include <map>

#include "model/blocks/model_chunk.hpp"
#include "model/heads/classifier_head.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

bool is_of_the_classifier(const TensorShard& tensor) {
  return tensor.name.starts_with(ClassifierHead::classifier_name);
}

std::string described_head(const ModelConfig& config) {
  if (config.head == HeadKind::language_model) return "language-model head";
  const std::span first = std::span(config.labels).first(std::min<size_t>(config.labels.size(), 3));
  return fmt::format("classifier of {} labels ('{}'{})", config.labels.size(), fmt::join(first, "', '"),
                     first.size() < config.labels.size() ? ", ..." : "");
}

}  // namespace

ShardSource pretrained_weights(const StoredModel& model, const ModelConfig& config, ShardSource random,
                               bool logs) {
  const ModelConfig stored = config_from_json_text(model.header().settings, model.path());
  const bool keeps_head =
      stored.head == config.head && std::ranges::is_permutation(stored.labels, config.labels);
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const TensorShard& tensor : model.weights()) shapes[tensor.name] = tensor.shape;

  std::map<std::string, std::string> stored_names;
  std::vector<std::string> fresh;
  for (const TensorShard& tensor : weights_of(config)) {
    for (const std::string& name : {tensor.name, spare_prefix + tensor.name}) {
      if (shapes.contains(name) && shapes[name] == tensor.shape &&
          (keeps_head || !is_of_the_classifier(tensor)))
        stored_names.emplace(tensor.name, name);
    }
    if (!stored_names.contains(tensor.name)) fresh.push_back(tensor.name);
  }
  if (logs && !keeps_head) {
    note("the data needs a {}, which {}{}", described_head(config),
         stored.head == HeadKind::none ? "is added" : "replaces the model's " + described_head(stored),
         fresh.empty() ? "" : fmt::format("; new weights: {}", fmt::join(fresh, ", ")));
  } else if (logs && config.head == HeadKind::classifier) {
    note("the model's classifier has the data's labels, and is kept");
  }

  return [=, &model, random = std::move(random)](const TensorShard& shard, std::span<float> values) {
    if (!stored_names.contains(shard.name)) return random(shard, values);
    TensorShard part = shard;
    part.name = stored_names.at(shard.name);
    if (!is_of_the_classifier(shard)) return model.read(part, values);
    for (int64_t i = 0; i < shard.rows.size(); ++i) {
      const int64_t row =
          std::ranges::find(stored.labels, config.labels[shard.rows.begin + i]) - stored.labels.begin();
      part.rows = {row, row + 1};
      model.read(part, values.subspan(i * part.size(), part.size()));
    }
  };
}

}  // namespace heddle
