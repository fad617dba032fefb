/// One rank's shards of the model's weights and their gradients: declaring, allocating and initialising them.
#pragma once

#include <deque>

#include "parallel/core/tensor_shard.hpp"
#include "parallel/devices/arena.hpp"

namespace heddle {

/// The group of the DeviceMesh, replicas aside, whose ranks hold the same weights and sum their gradients.
/// `model_parallel` is the tensor group and the pipeline together, so every stage must declare such a
/// parameter.
enum class Replication { none, tensor_parallel, tied_embeddings, model_parallel };

/// Initial values are uniform, with this mean and standard deviation.
struct Initializer {
  double mean = 0;
  double deviation = 0;
};

/// Factors on a parameter's initial deviation, on each optimizer's learning rate, and on Adam's epsilon.
struct Scaling {
  double initial = 1;
  double adam = 1;
  double muon = 1;
  double epsilon = 1;
};

/// A shard, and where its values lie on the device.
struct ShardView {
  TensorShard shard;
  Tensor values;
};

struct Parameter {
  std::vector<TensorShard> shards;  ///< stacked by rows, so that one GEMM serves them all
  Initializer initial;
  Replication replication = Replication::none;
  DType type = DType::fp32;
  Tensor value;
  Tensor gradient;    ///< fp32; left out if it is frozen
  int64_t block = 0;  ///< the first of this rank's blocks that uses it
  bool frozen = false;
  std::vector<double> gains;  ///< on each shard's initial values, unless they are all 1
  bool linear = false;        ///< the matrices of hidden linear layers, as against embeddings and vectors
  int64_t row_multiple =
      1;  ///< both tensors are followed by rows of zeros, at least up to a multiple of this
  Scaling scaling = {};
  bool embeds_tokens = false;  ///< whether block 0 reads the rows of a batch's tokens from it
  bool sharded = false;        ///< by ZeRO-3, so that its tensors hold it only while its block computes

  /// The rows that have memory, so that they also split evenly among the `replicas`.
  int64_t allocated_rows(int replicas) const {
    return std::max(round_up(value.rows, replicas), round_up(value.rows, row_multiple));
  }

  bool on_all_tensor_ranks() const {
    return replication == Replication::tensor_parallel || replication == Replication::model_parallel;
  }

  /// Describes a tensor with a value for each weight in these `rows` of the parameter, with `prefix` before
  /// the names. A view has a few megabytes at most, so the host never needs a copy of a whole tensor.
  std::vector<ShardView> views(Range rows, Tensor values, const std::string& prefix = "") const;
};

class Parameters {
 public:
  /// Whether training leaves the tensor of this name as it is.
  using Frozen = std::function<bool(const std::string&)>;

  Parameters(int tensor_size, int tensor_rank, DType matrix_type, Frozen frozen = {})
      : tensor_size_(tensor_size),
        tensor_rank_(tensor_rank),
        matrix_type_(matrix_type),
        frozen_(std::move(frozen)) {}

  /// This rank's range of `count` heads, features or tokens of the vocabulary.
  Range share(int64_t count) const { return split(count, tensor_size_, tensor_rank_); }
  int tensor_size() const { return tensor_size_; }
  DType matrix_type() const { return matrix_type_; }
  bool is_frozen(const std::string& name) const { return frozen_ && frozen_(name); }

  /// Gives each parameter that is declared from now on its scaling.
  void scale_by(std::function<Scaling(const Parameter&)> rule) { scaling_ = std::move(rule); }

  /// What is declared next belongs to this block.
  void begin_block(int64_t block) { block_ = block; }
  int64_t block() const { return block_; }

  /// The reference stays valid. Its tensors get their memory once all are declared.
  const Parameter& declare(Parameter parameter);

  /// An fp32 tensor that every member of the tensor group holds whole.
  const Parameter& declare_replicated(std::string name, std::vector<int64_t> shape, Initializer initial);

  /// An fp32 tensor for all layers, with Replication::model_parallel. Only the first call declares it.
  const Parameter& declare_shared(const std::string& name, std::vector<int64_t> shape, Initializer initial);

  /// Stands for one that the model lacks, such as a bias: its tensors are left out, and it is frozen.
  static const Parameter& absent();

  /// Marks as `sharded` the matrices of these blocks that have no copies on other ranks of the replica.
  void shard_matrices(Range blocks);

  /// Of all that are not sharded. Each tensor is padded with rows of zeros, to its `allocated_rows`.
  void allocate_values(Device& device, int replicas = 1);
  void allocate_gradients(Device& device, int replicas = 1);

  const std::deque<Parameter>& all() const { return all_; }
  std::deque<Parameter>& all() { return all_; }

  /// All gradients as one vector, and the start of it that is on all tensor ranks.
  Tensor gradients() const { return gradients_; }
  Tensor replicated_gradients() const { return replicated_gradients_; }

  /// A weight's initial value depends on the seed, its tensor's name and its position in the whole tensor.
  ShardSource initial_values(uint64_t seed) const;

  /// Of every value.
  std::vector<ShardView> views() const;

  /// Sets every value.
  void load(Device& device, const ShardSource& source) const;

 private:
  int tensor_size_;
  int tensor_rank_;
  DType matrix_type_;
  Frozen frozen_;
  std::function<Scaling(const Parameter&)> scaling_;
  int64_t block_ = 0;
  std::deque<Parameter> all_;
  Arena value_memory_;
  Arena gradient_memory_;
  Tensor gradients_;
  Tensor replicated_gradients_;
};

std::vector<TensorShard> shards_of(std::span<const ShardView> views);

/// Fills the views from the source, in their order.
void load(Device& device, std::span<const ShardView> views, const ShardSource& source);

/// What to try when the weights, or what grows with them, do not fit.
constexpr std::string_view split_the_model = "split the model with --parallel.tensor or --parallel.pipeline";

}  // namespace heddle
