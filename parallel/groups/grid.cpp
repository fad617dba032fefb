#include "parallel/groups/grid.hpp"

namespace heddle {

Grid::Grid(const Communicator& everyone, Layout layout, const GroupMaker& make_group) {
  const auto [replica, stage, shard] = layout.place(everyone.rank());
  const auto led_by = [&](Place first) { return make_group(everyone.split(layout.rank(first))); };
  tensor = led_by({replica, stage, 0});
  pipeline = led_by({replica, 0, shard});
  data = led_by({0, stage, shard});
  ends = led_by({replica, stage == layout.pipeline - 1 ? 0 : stage, shard});
}

}  // namespace heddle
