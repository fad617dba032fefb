/// The grid of ranks. Tensor neighbours are adjacent, since they talk most; then replicas; then stages.
#pragma once

namespace heddle {

/// A rank's coordinates.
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

  constexpr MeshCoordinate place(int rank) const {
    return {.replica = rank / tensor % data, .stage = rank / tensor / data, .tensor_rank = rank % tensor};
  }

  constexpr int rank(MeshCoordinate place) const {
    return (place.stage * data + place.replica) * tensor + place.tensor_rank;
  }
};

}  // namespace heddle
