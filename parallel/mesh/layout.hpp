/// The shape of the mesh. Ranks are numbered along the tensor axis first, which communicates most; then along
/// the data axis; then along the pipeline.
#pragma once

namespace heddle {

struct MeshCoordinate {
  int replica = 0;
  int stage = 0;
  int tensor_rank = 0;
};

struct Layout {
  int data = 1;
  int pipeline = 1;
  int tensor = 1;

  constexpr int ranks() const { return data * pipeline * tensor; }
  friend constexpr bool operator==(Layout, Layout) = default;

  constexpr MeshCoordinate coordinates(int rank) const {
    return {.replica = rank / tensor % data, .stage = rank / tensor / data, .tensor_rank = rank % tensor};
  }

  constexpr int rank(MeshCoordinate of) const {
    return (of.stage * data + of.replica) * tensor + of.tensor_rank;
  }
};

}  // namespace heddle
