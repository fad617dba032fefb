/// One rank's groups: one along each axis of the layout.
#pragma once

#include "parallel/groups/communicator.hpp"
#include "parallel/mesh/layout.hpp"

namespace heddle {

/// Makes a group for a device's memory out of these ranks. All of them call it together.
using GroupMaker = std::function<std::unique_ptr<Group>(Communicator)>;

struct DeviceMesh {
  DeviceMesh(const Communicator& everyone, Layout layout, const GroupMaker& make_group);

  std::unique_ptr<Group> tensor;
  std::unique_ptr<Group> pipeline;
  std::unique_ptr<Group> data;
  std::unique_ptr<Group>
      ends;  ///< the first and last stages, which both hold the embedding; others are alone
};

}  // namespace heddle
