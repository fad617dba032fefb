/// One rank's part of the model's weights, each piece with the description of where it belongs.
#pragma once

#include <deque>

#include "parallel/core/tensor_shard.hpp"
#include "parallel/devices/arena.hpp"

namespace heddle {

/// Who else holds the same weights, replicas aside. Their gradients must be summed with ours.
enum class Replication { none, tensor_group, pipeline_ends };

/// Initial values are uniform, with this mean and standard deviation.
struct Initializer {
  double mean = 0;
  double deviation = 0;
};

struct Parameter {
  std::vector<TensorShard> shards;  ///< stacked by rows, so that one product serves them all
  Initializer initial;
  Replication copies = Replication::none;
  DType type = DType::fp32;
  Tensor value;
  Tensor gradient;    ///< fp32
  int64_t block = 0;  ///< of the model's chain: the first of this rank's that uses it

  /// The parts of the shards in these rows of the parameter, in order.
  std::vector<TensorShard> shards_in(Range rows) const;
};

class Parameters {
 public:
  /// For member `shard` of a tensor group of `shards`, with weight matrices of the given type.
  Parameters(int shards, int shard, DType matrix_type)
      : shards_(shards), shard_(shard), matrix_type_(matrix_type) {}

  /// This rank's run of `count` heads, features or pieces.
  Range share(int64_t count) const { return split(count, shards_, shard_); }
  DType matrix_type() const { return matrix_type_; }

  /// What is declared next belongs to this block.
  void begin_block(int64_t block) { block_ = block; }
  int64_t block() const { return block_; }

  /// The reference stays good. Its tensors get their memory once all are declared.
  const Parameter& declare(Parameter parameter);

  /// An fp32 tensor that every member of the tensor group holds whole.
  const Parameter& declare_copied(std::string name, std::vector<int64_t> shape, Initializer initial);

  /// Each tensor is followed by zero rows up to a multiple of `replicas`, so that it splits evenly among
  /// them.
  void allocate_values(Device& device, int replicas = 1);
  void allocate_gradients(Device& device, int replicas = 1);

  const std::deque<Parameter>& all() const { return all_; }

  /// All gradients as one vector, and the start of it that has Replication::tensor_group.
  Tensor gradients() const { return gradients_; }
  Tensor copied_gradients() const { return copied_gradients_; }

  /// A weight's initial value depends on the seed, its tensor's name and its place in the whole tensor.
  ShardSource initial_values(uint64_t seed) const;

  /// Sets every value.
  void load(Device& device, const ShardSource& source) const;

 private:
  int shards_;
  int shard_;
  DType matrix_type_;
  int64_t block_ = 0;
  std::deque<Parameter> all_;
  Arena value_memory_;
  Arena gradient_memory_;
  Tensor gradients_;
  Tensor copied_gradients_;
};

/// Calls `use` with pieces of the shards, of a few megabytes at most, and with the rows that each takes in
/// the shards' stack. So no copy of a whole tensor is ever needed.
void for_pieces(std::span<const TensorShard> shards,
                const std::function<void(const TensorShard&, Range)>& use);

/// Fills each of the `stacks` with the shards' values.
void load(Device& device, std::span<const TensorShard> shards, const ShardSource& source,
          std::initializer_list<Tensor> stacks);

/// What to try when the weights, or what grows with them, do not fit.
constexpr std::string_view split_the_model = "split the model with --parallel.tensor or --parallel.pipeline";

}  // namespace heddle
