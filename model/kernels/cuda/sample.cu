/// Sampling, with a block for each row. Top-k and top-p sort nothing: they bisect for the last token to keep.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

class WeightsOfRow {
 public:
  __device__ WeightsOfRow(const Sample& op, int64_t row, GroupReduce& block_reduce)
      : weights_(at<float>(op.weights, row)),
        size_(static_cast<int32_t>(op.kinds.size())),
        block_reduce_(block_reduce) {
    while (size_ >> id_bits_ != 0) ++id_bits_;
    const float* const probabilities = at<float>(op.probabilities, row);
    const Draw draw = op.draws[row];
    float most = 0;
    for_own([&](int32_t id, float) {
      most = fmaxf(most, weights_[id] = Sample::weight(draw, op.kinds[id], probabilities[id]));
    });
    if (op.sampling.temperature == 1) return;
    most = block_reduce_(most, Max());
    const auto power = static_cast<float>(1 / op.sampling.temperature);
    for_own([&](int32_t id, float weight) { weights_[id] = powf(weight / most, power); });
  }

  /// Keeps the fewest of the likeliest tokens whose `measure`s add up to what is `wanted`.
  template <class Measure>
  __device__ void keep(float wanted, Measure measure) {
    uint64_t found = 0;
    // A weight is at most 1, so the two highest of its bits are 0.
    for (uint64_t bit = uint64_t{1} << (29 + id_bits_); bit != 0; bit /= 2) {
      if (sum_from(found | bit, measure) >= wanted) found |= bit;
    }
    least_ = Max()(least_, found);
  }

  __device__ float kept_weight() {
    return sum_from(least_, [](float weight) { return weight; });
  }

  __device__ int32_t sample(Random random) {
    GumbelMax own;
    for_own([&](int32_t id, float weight) {
      own.consider(id, rank_of(id, weight) >= least_ ? weight : 0, random);
    });
    // Numbers that are not negative have the order of their bits.
    const auto key = static_cast<uint64_t>(__double_as_longlong(own.key));
    const bool wins = block_reduce_(key, Max()) == key;
    return size_ -
           static_cast<int32_t>(block_reduce_(static_cast<uint64_t>(wins ? size_ - own.index : 0), Max()));
  }

 private:
  /// A thread reads only the weights that it has written.
  template <class Body>
  __device__ __forceinline__ void for_own(Body body) const {
    pipelined_loop<8>(
        threadIdx.x, size_, block_size, [&](int64_t id) { return weights_[id]; },
        [&](int64_t id, float weight) { body(static_cast<int32_t>(id), weight); });
  }

  /// Higher for the likelier token and, of equal ones, for the lower id.
  __device__ uint64_t rank_of(int32_t id, float weight) const {
    return uint64_t{__float_as_uint(weight)} << id_bits_ | static_cast<uint32_t>(size_ - id);
  }

  template <class Measure>
  __device__ float sum_from(uint64_t least, Measure measure) {
    float sum = 0;
    for_own([&](int32_t id, float weight) { sum += rank_of(id, weight) >= least ? measure(weight) : 0; });
    return block_reduce_(sum, Plus());
  }

  float* weights_;
  int32_t size_;
  int id_bits_ = 0;
  GroupReduce& block_reduce_;
  uint64_t least_ = 0;  ///< of the ranks that are kept
};

__global__ void __launch_bounds__(block_size, 2) sample(const __grid_constant__ Sample op) {
  GroupReduce block_reduce;
  for_own_rows(std::ssize(op.draws), [&](int64_t row) {
    WeightsOfRow weights(op, row, block_reduce);
    const Sampling& sampling = op.sampling;
    if (sampling.top_k > 0) weights.keep(static_cast<float>(sampling.top_k), [](float) { return 1.0F; });
    if (sampling.top_p < 1) {
      const float wanted = static_cast<float>(sampling.top_p) * weights.kept_weight();
      weights.keep(fmaxf(wanted, FLT_MIN), [](float weight) { return weight; });
    }
    const int32_t id = weights.sample(op.draws[row].random);
    if (threadIdx.x == 0) op.sampled[row] = {*at<float>(op.probabilities, row, id), id};
  });
}

}  // namespace

void run(const Sample& op, const Launcher& launcher) {
  launcher.launch(sample, {launcher.blocks(std::ssize(op.draws)), block_size}, op);
}

}  // namespace heddle::gpu
