/// One rank's process groups: one along each axis of the layout, and one for the tied embeddings.
#pragma once

#include "parallel/groups/communicator.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

/// Makes a group for a device's memory out of these ranks. All of them call it together.
using GroupMaker = std::function<std::unique_ptr<Group>(Communicator)>;

struct DeviceMesh {
  DeviceMesh(const Communicator& everyone, Layout its_layout, const GroupMaker& make_group);

  Layout layout;
  std::unique_ptr<Group> tensor;
  std::unique_ptr<Group> pipeline;
  std::unique_ptr<Group> data;
  std::unique_ptr<Group> tied_embeddings;  ///< the first and last stages; each other stage is alone
};

}  // namespace heddle
