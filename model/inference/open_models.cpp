#include "model/inference/open_models.hpp"

#include <fmt/ranges.h>

#include <map>

#include "io/runs/open_model.hpp"
#include "io/text/vocabulary.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/families/published_model.hpp"

namespace heddle {

namespace {

/// Each rank checks some of the files. Ranks on different hosts may find different ones under one path.
StoredModel verify_together(const fs::path& path, const World& world) {
  std::optional<StoredModel> model;
  try {
    world.together([&] {
      model.emplace(open_stored(path, world.leads())).verify(world.everyone().rank(), world.size());
    });
  } catch (const SharedError& error) {
    if (!error.bad_input()) throw;
    throw InputError("{}", error.what());
  }
  const ModelHeader& header = model->header();
  const std::string seen =
      fmt::format("{} {} {}", header.settings, model->steps(), std::hash<std::string>()(header.vocabulary));
  if (const auto other = find_disagreement(world.everyone(), seen)) {
    throw SharedError(
        fmt::format("rank {} finds another model at {} than rank 0 does", other->rank, path.string()), true);
  }
  return *model;
}

void require_tensors_of(const ModelConfig& config, const StoredModel& stored) {
  const std::string path = stored.path().string();
  std::map<std::string, TensorShard> unused;
  for (const TensorShard& weight : stored.weights()) {
    if (!is_spare(weight.name)) unused[weight.name] = weight;
  }

  for (const TensorShard& wanted : weights_of(config)) {
    const auto found = unused.extract(wanted.name);
    if (!found) throw InputError("{} has no tensor {}, which its settings call for", path, wanted.name);
    require_same_shape(stored.path(), found.mapped(), wanted);
  }
  if (!unused.empty()) {
    throw InputError("{} has a tensor {}, which its settings do not call for", path, unused.begin()->first);
  }
}

void require_usable(const StoredModel& model, Capability needed, int tensor_size) {
  const std::string path = model.path().string();
  const ModelConfig config = config_from_json_text(model.header().settings, path);
  std::vector<std::string> commands;
  for (const Capability capability : capabilities_of(config)) commands.push_back(name_of(capability));
  if (std::ranges::count(commands, name_of(needed)) == 0) {
    if (config.head != HeadKind::language_model) {
      throw InputError("{} holds {}, which {} cannot use; it is for heddle {}train --init", path,
                       config.head == HeadKind::none ? "a model with no head" : "a classifier",
                       name_of(needed),
                       commands.empty() ? "" : fmt::format("{} and ", fmt::join(commands, ", ")));
    }
    throw InputError("{} holds a model of the kind {}, which {} cannot use; it is for heddle {}", path,
                     name_of(config.kind), name_of(needed), fmt::join(commands, " and "));
  }
  if (const auto reason = too_many_shards(config, tensor_size)) throw InputError("{}: {}", path, *reason);
}

}  // namespace

std::string name_of(Capability capability) {
  return std::array{"translate", "generate", "score", "fill", "embed", "classify"}.at(
      static_cast<size_t>(capability));
}

std::vector<Capability> capabilities_of(const ModelConfig& config) {
  if (config.head == HeadKind::classifier) {
    if (config.kind == ModelKind::encoder) return {Capability::classify, Capability::embed};
    return {Capability::classify};
  }
  if (config.head == HeadKind::none)
    return config.kind == ModelKind::encoder ? std::vector{Capability::embed} : std::vector<Capability>();
  if (config.has_source()) return {Capability::translate, Capability::generate, Capability::score};
  if (config.decodes(Side::target)) return {Capability::generate, Capability::score};
  return {Capability::fill, Capability::embed};
}

ModelConfig checked_config(const StoredModel& stored) {
  const std::string path = stored.path().string();
  ModelConfig config = config_from_json_text(stored.header().settings, path);
  const int64_t pieces = Vocabulary(stored.header().vocabulary, "the vocabulary in " + path).size();
  if (pieces != config.vocabulary) {
    throw InputError("{}: the vocabulary has {} pieces, but the model {}", path, pieces, config.vocabulary);
  }
  require_tensors_of(config, stored);
  return config;
}

StoredModel open_together(const fs::path& path, const World& world) {
  try {
    return open_model(path, {world.leads(), std::bind_front(&World::from_leader, &world),
                             [&](const fs::path& found) { return verify_together(found, world); }});
  } catch (const InputError& error) {
    throw SharedError(error.what(), true);
  }
}

std::optional<DeviceKind> usable_device(std::span<const StoredModel> models,
                                        std::optional<DeviceKind> wanted) {
  for (const StoredModel& model : models) {
    const ModelConfig config = config_from_json_text(model.header().settings, model.path().string());
    if (wanted == DeviceKind::cuda) check_runs_on_gpus(config);
    if (config.is_recurrent()) return DeviceKind::cpu;
  }
  return wanted;
}

std::vector<StoredModel> open_models(std::span<const fs::path> paths, Capability needed, int tensor_size,
                                     const World& world) {
  std::vector<StoredModel> models;
  for (const fs::path& path : paths) models.push_back(open_together(path, world));
  world.together([&] {
    for (const StoredModel& model : models) require_usable(model, needed, tensor_size);
    const auto vocabulary_of = [](const StoredModel& model) {
      return Vocabulary(model.header().vocabulary, model.path());
    };
    for (const StoredModel& other : std::span(models).subspan(1)) {
      if (vocabulary_of(other).same_tokens(vocabulary_of(models.front()))) continue;
      throw InputError(
          "{} has another vocabulary than {}, and an ensemble needs one; prepare its data with --vocab",
          other.path().string(), models.front().path().string());
    }
  });
  return models;
}

}  // namespace heddle
