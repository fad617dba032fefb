/// Opens stored models and checks them, before any weight is loaded.
#pragma once

#include "io/models/stored_model.hpp"
#include "model/backend/backend.hpp"
#include "model/core/config.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

/// What a model can be asked to do. Each is the command of that name.
enum class Capability { translate, generate, score, fill, embed, classify };

std::string name_of(Capability capability);
std::vector<Capability> capabilities_of(const ModelConfig& config);

/// The model's settings, after checking that its vocabulary and its tensors agree with them.
ModelConfig checked_config(const StoredModel& stored);

/// Opens a model.h5, a checkpoint or a run on all ranks, which share the checksums' work. Either all of them
/// throw, or none.
StoredModel open_together(const fs::path& path, const World& world);

/// The same for each path. Refuses a model that lacks the capability or cannot be split over so many ranks,
/// and models that cannot be an ensemble.
std::vector<StoredModel> open_models(std::span<const fs::path> paths, Capability needed, int tensor_size,
                                     const World& world);

/// The CPU if one of the models has no kernels for GPUs, and otherwise what is `wanted`. Refuses a wanted GPU
/// then.
std::optional<DeviceKind> usable_device(std::span<const StoredModel> models,
                                        std::optional<DeviceKind> wanted);

}  // namespace heddle
