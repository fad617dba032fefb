/// For an optimizer that needs each linear layer's matrix whole, however it is fused and sharded. One rank of
/// the stage gathers the matrix's gradient, transforms it, and sends the shards back.
#pragma once

#include "parallel/data/data_parallel.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/groups/group.hpp"

namespace heddle {

/// Matrices of one shape that a rank transforms at once.
struct MatrixBatch {
  struct Matrix {
    size_t parameter;  ///< its index in Parameters::all
    size_t shard;      ///< and in that one's shards
  };

  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<Matrix> matrices = {};

  int64_t size() const { return std::ssize(matrices) * rows * cols; }
};

/// Each rank's batches. The work is about even, if a matrix costs its size times its shorter side. A batch
/// has some millions of values at most, or one matrix. Any tensor rank's `parameters` give the same result.
std::vector<std::vector<MatrixBatch>> assign_matrices(const Parameters& parameters, int ranks);

class WholeMatrices {
 public:
  /// Changes a batch's fp32 matrices in place. They are stacked by rows.
  using Transform = std::function<void(Tensor stacked, int64_t count)>;

  /// `stage` has the stage's ranks, numbered along the tensor axis first. `tensor_ranks` has what each member
  /// of a tensor group declares, and is read only here.
  WholeMatrices(std::span<const Parameters* const> tensor_ranks, std::span<const OwnedSlice> owned,
                Group& stage, Device& device, Timeline* timeline);

  /// The memory that a rank takes for these batches.
  static int64_t bytes_for(std::span<const MatrixBatch> batches, int tensor_ranks);

  const std::vector<MatrixBatch>& own_batches() const { return own_batches_; }

  /// Replaces the gradients in the owned slices. All the stage's ranks call it together.
  void transform_gradients(const Transform& transform) const;

 private:
  /// A rectangle of a gathered matrix, and the dense tensor that it is copied from and back to.
  struct Copy {
    Tensor dense;
    Tensor rectangle;
  };

  /// Every rank's next batch.
  struct Round {
    std::vector<Transfer> gather;
    std::vector<Transfer> scatter;
    std::vector<Copy> copies;
    Tensor stacked;
    int64_t count = 0;
  };

  struct Shard;

  static std::vector<Shard> shards_of(MatrixBatch::Matrix matrix,
                                      std::span<const Parameters* const> tensor_ranks, Range replicas,
                                      int all_replicas);
  void add_own_batch(Round& round, const MatrixBatch& batch, std::span<const Parameters* const> tensor_ranks,
                     std::span<const OwnedSlice> owned);
  void exchange(const char* name, const std::vector<Transfer>& transfers) const;

  Group& stage_;
  Device& device_;
  Timeline* timeline_;
  Activity waiting_;  ///< for the replicas, or for the tensor group if the stage has no other ranks
  std::vector<MatrixBatch> own_batches_;
  Arena memory_;
  std::vector<Round> rounds_;
};

}  // namespace heddle
