#include "parallel/mesh/device_mesh.hpp"

namespace heddle {

DeviceMesh::DeviceMesh(const Communicator& everyone, Layout layout, const GroupMaker& make_group) {
  const auto [replica, stage, shard] = layout.place(everyone.rank());
  const auto led_by = [&](MeshCoordinate first) { return everyone.split(layout.rank(first)); };
  tensor = make_group(led_by({replica, stage, 0}));
  pipeline = make_group(led_by({replica, 0, shard}).in_background());
  data = make_group(led_by({0, stage, shard}).in_background());
  ends = make_group(led_by({replica, stage == layout.pipeline - 1 ? 0 : stage, shard}));
}

}  // namespace heddle
