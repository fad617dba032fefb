/// One rank's process groups: one along each axis of the layout, and one for the tied embeddings.
#pragma once

#include "parallel/groups/communicator.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

/// Makes a group for a device's memory out of these ranks. All of them call it together.
using GroupMaker = std::function<std::unique_ptr<Group>(Communicator)>;

struct DeviceMesh {
  DeviceMesh(const Communicator& everyone, Layout its_layout, const GroupMaker& make_group,
             bool with_stage = false)
      : layout(its_layout) {
    const auto [replica, stage, tensor_rank] = layout.coordinates(everyone.rank());
    const auto led_by = [&](MeshCoordinate first) { return everyone.split(layout.rank(first)); };
    tensor = make_group(led_by({replica, stage, 0}).in_background());
    pipeline = make_group(led_by({replica, 0, tensor_rank}).in_background());
    replicas = led_by({0, stage, tensor_rank});
    data = make_group(replicas.in_background());
    tied_embeddings = make_group(led_by({replica, stage == layout.pipeline - 1 ? 0 : stage, tensor_rank}));
    if (with_stage) whole_stage = make_group(led_by({0, stage, 0}));
  }

  Layout layout;
  Communicator replicas;  ///< the members of `data`, for what lies on the host
  std::unique_ptr<Group> tensor;
  std::unique_ptr<Group> pipeline;
  std::unique_ptr<Group> data;
  std::unique_ptr<Group> tied_embeddings;  ///< the first and last stages; each other stage is alone
  std::unique_ptr<Group> whole_stage;      ///< optional: the tensor groups of all replicas
};

}  // namespace heddle
