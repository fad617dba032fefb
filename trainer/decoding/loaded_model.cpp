#include "trainer/decoding/loaded_model.hpp"

namespace heddle {

namespace {

void check_model(const ModelConfig& config, const Vocabulary& vocabulary, int tensor,
                 const std::string& path) {
  if (vocabulary.size() != config.vocabulary) {
    throw InputError("{}: the vocabulary has {} pieces, but the model {}", path, vocabulary.size(),
                     config.vocabulary);
  }
  if (const auto flaw = too_many_shards(config, tensor)) throw InputError("{}: {}", path, *flaw);
}

}  // namespace

LoadedModel::LoadedModel(const StoredModel& stored, const World& world, Layout layout, const Backend& backend,
                         DType precision)
    : tensor_(backend.make_group(world.everyone().split(layout.place(world.everyone().rank()).replica))),
      pipeline_(backend.make_group({})),
      parameters_(tensor_->size(), tensor_->rank(), precision) {
  world.together([&] {
    const std::string path = stored.path().string();
    const Vocabulary vocabulary(stored.header().vocabulary, path);
    const ModelConfig config = config_from_json_text(stored.header().settings, path);
    check_model(config, vocabulary, layout.tensor, path);
    Stage& stage = stage_.emplace(parameters_, config, Range{0, block_count(config)});
    parameters_.allocate_values(*backend.device);
    parameters_.load(*backend.device, std::bind_front(&StoredModel::read, &stored));
    const Engine engine{*backend.device, *backend.kernels, *tensor_, precision};
    view_.emplace(ModelView{world, layout, engine, *pipeline_, {&stage, 1}, vocabulary});
  });
}

}  // namespace heddle
