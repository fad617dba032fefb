#include "model/inference/model.hpp"

#include <deque>

namespace heddle {

/// What the views of a loaded model refer to.
struct Model::Loaded {
  Backend backend;
  std::vector<StoredModel> files;
  std::unique_ptr<Group> tensor;
  std::unique_ptr<Group> pipeline;
  std::deque<Parameters> parameters;
  std::deque<ModelChunk> chunks;
};

Model Model::load(std::span<const fs::path> paths, const World& world, const LoadOptions& options) {
  const Layout& layout = options.layout;
  std::vector<StoredModel> files = open_models(paths, options.needed, layout.tensor, world);
  const std::optional<DeviceKind> device =
      world.together([&] { return usable_device(files, options.device); });
  const auto loaded = std::make_shared<Loaded>(Loaded{open_backend(device, world), std::move(files)});
  const Backend& backend = loaded->backend;
  loaded->tensor =
      backend.make_group(world.everyone().split(layout.coordinates(world.everyone().rank()).replica));
  loaded->pipeline = backend.make_group({});
  const Engine engine{*backend.device, *backend.kernels, *loaded->tensor,
                      options.precision.value_or(backend.kernels->traits().precision)};

  std::vector<ModelView> views;
  world.together([&] {
    for (const StoredModel& file : loaded->files) {
      const std::string path = file.path().string();
      const ModelConfig config = checked_config(file);
      Parameters& parameters =
          loaded->parameters.emplace_back(engine.tensor.size(), engine.tensor.rank(), engine.type);
      ModelChunk& whole = loaded->chunks.emplace_back(parameters, config, Range{0, block_count(config)});
      parameters.allocate_values(engine.device);
      parameters.load(engine.device, file.in_order(shards_of(parameters.views())));
      views.push_back({world, layout, engine, *loaded->pipeline, std::span(&whole, 1),
                       Vocabulary(file.header().vocabulary, path), config,
                       data_stats_from(file.header().trained_on, path)});
    }
    if (options.context > max_positions(views)) {
      throw InputError("--context is {}, but the model has learned only {} positions", *options.context,
                       max_positions(views));
    }
  });
  Model model(std::move(views), options.batch_tokens.value_or(engine.kernels.traits().inference_tokens),
              options.context);
  model.loaded_ = loaded;
  return model;
}

Model::Model(std::vector<ModelView> views, int64_t batch_tokens, std::optional<int64_t> context)
    : views_(std::move(views)),
      batch_tokens_(batch_tokens),
      context_(context.value_or(
          std::max<int64_t>(2, std::min(view().config.max_positions, max_positions(views_))))),
      search_(views_) {}

const Backend& Model::backend() const { return loaded_->backend; }
std::span<const StoredModel> Model::files() const { return loaded_->files; }

void Model::check_prefix(const std::optional<std::string>& prefix) const {
  view().world.together([&] { const TaskPrefix checked(views_, prefix); });
}

}  // namespace heddle
