#include "model/inference/loaded_model.hpp"

#include <map>

namespace heddle {

namespace {

void require_tensors_of(const ModelConfig& config, const StoredModel& stored) {
  const std::string path = stored.path().string();
  std::map<std::string, TensorShard> unused;
  for (const TensorShard& weight : stored.weights()) unused[weight.name] = weight;

  for (const TensorShard& wanted : weights_of(config)) {
    const auto found = unused.extract(wanted.name);
    if (!found) throw InputError("{} has no tensor {}, which its settings call for", path, wanted.name);
    require_same_shape(stored.path(), found.mapped(), wanted);
  }
  if (!unused.empty()) {
    throw InputError("{} has a tensor {}, which its settings do not call for", path, unused.begin()->first);
  }
}

}  // namespace

ModelConfig checked_config(const StoredModel& stored) {
  const std::string path = stored.path().string();
  const ModelConfig config = config_from_json_text(stored.header().settings, path);
  const int64_t pieces = Vocabulary(stored.header().vocabulary, "the vocabulary in " + path).size();
  if (pieces != config.vocabulary) {
    throw InputError("{}: the vocabulary has {} pieces, but the model {}", path, pieces, config.vocabulary);
  }
  require_tensors_of(config, stored);
  return config;
}

LoadedModel::LoadedModel(const StoredModel& stored, const World& world, Layout layout, const Backend& backend,
                         DType precision)
    : tensor_(
          backend.make_group(world.everyone().split(layout.coordinates(world.everyone().rank()).replica))),
      pipeline_(backend.make_group({})),
      parameters_(tensor_->size(), tensor_->rank(), precision) {
  world.together([&] {
    const std::string path = stored.path().string();
    const ModelConfig config = checked_config(stored);
    const Vocabulary vocabulary(stored.header().vocabulary, path);
    if (const auto flaw = too_many_shards(config, layout.tensor)) throw InputError("{}: {}", path, *flaw);
    ModelChunk& stage = stage_.emplace(parameters_, config, Range{0, block_count(config)});
    parameters_.allocate_values(*backend.device);
    parameters_.load(*backend.device, std::bind_front(&StoredModel::read, &stored));
    const Engine engine{*backend.device, *backend.kernels, *tensor_, precision};
    view_.emplace(ModelView{world,
                            layout,
                            engine,
                            *pipeline_,
                            {&stage, 1},
                            vocabulary,
                            config,
                            training_record_from(stored.header().trained_on, path)});
  });
}

}  // namespace heddle
