#include "parallel/mesh/device_mesh.hpp"

namespace heddle {

DeviceMesh::DeviceMesh(const Communicator& everyone, Layout its_layout, const GroupMaker& make_group)
    : layout(its_layout) {
  const auto [replica, stage, tensor_rank] = layout.coordinates(everyone.rank());
  const auto led_by = [&](MeshCoordinate first) { return everyone.split(layout.rank(first)); };
  tensor = make_group(led_by({replica, stage, 0}));
  pipeline = make_group(led_by({replica, 0, tensor_rank}).in_background());
  data = make_group(led_by({0, stage, tensor_rank}).in_background());
  tied_embeddings = make_group(led_by({replica, stage == layout.pipeline - 1 ? 0 : stage, tensor_rank}));
}

}  // namespace heddle
