/// The weights and gradients of one block, which pass between the replicas in one collective each.
#pragma once

#include <optional>

#include "parallel/data/data_parallel.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/mesh/device_mesh.hpp"

namespace heddle {

/// What the parts of a data-parallel scheme work with. It must outlive them.
struct Replicas {
  /// The kernels of these names.
  struct Copies {
    std::function<void(Tensor from, Tensor to)> convert;
    std::function<void(Tensor from, Tensor to)> add;
    std::function<void(Tensor from, std::span<const int32_t> rows, Tensor to)> gather_rows;
    std::function<void(Tensor from, std::span<const int32_t> rows, Tensor to)> scatter_rows;
  };

  const DeviceMesh& mesh;
  CommunicationSettings settings;
  Device& device;
  Copies copies;
  Timeline& timeline;

  Group& group() const { return *mesh.data; }
  /// With the padding that gives each replica as many rows.
  SplitTensor split(Tensor tensor) const;
  /// A phase of communication between the replicas, if there are several.
  Phase phase(const char* name, int64_t block) const;
};

/// Whether another stage has a term of its gradient: the other end of the pipeline.
inline bool on_two_stages(const Parameter& parameter, Layout layout) {
  return parameter.replication == Replication::tied_embeddings && layout.pipeline > 1;
}

/// Whether the gradient needs a copy in bf16 for its reduction.
bool reduces_in_bf16(const Parameter& parameter, Layout layout, CommunicationSettings settings);

class Bucket {
 public:
  Bucket(const Replicas& replicas, int64_t block) : replicas_(replicas), block_(block) {}

  void add_weights(SplitTensor weights) { weights_.push_back(weights); }
  /// Returns where this replica's rows of the sum will lie: in the gradient, or in a copy in bf16 that it
  /// takes from the arena.
  Tensor add_gradient(const Parameter& parameter, Arena& arena);

  /// Each `await` does nothing unless its `start` has come.
  void start_gathering();
  void await_weights();
  void start_reducing();
  void await_gradients();
  /// Brings the sums that lie in bf16 into the gradients.
  void widen_sums() const;

 private:
  const Replicas& replicas_;
  int64_t block_;
  std::vector<SplitTensor> weights_;
  std::vector<SplitTensor> gradients_;                        ///< in the type of their reduction
  std::vector<std::pair<SplitTensor, SplitTensor>> in_bf16_;  ///< fp32 gradients, each with its copy
  Pending gathering_;
  Pending reducing_;
};

}  // namespace heddle
