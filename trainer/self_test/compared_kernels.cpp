#include "trainer/self_test/compared_kernels.hpp"

#include <cstring>

#include "model/kernels/relative_error.hpp"
#include "parallel/devices/arena.hpp"

namespace heddle {

namespace {

/// What a call writes, but for what only the same device's later calls read.
struct Results {
  enum class Match { as_activations, as_own_type, exactly };

  std::vector<Tensor> tensors;
  Match match = Match::as_activations;
};

template <class T>
Tensor column_of(T* first, int64_t count) {
  constexpr bool is_bf16 = std::is_same_v<T, BFloat16>;
  return {reinterpret_cast<std::byte*>(first), is_bf16 ? DType::bf16 : DType::fp32,
          is_bf16 ? count : count * static_cast<int64_t>(sizeof(T)) / size_of(DType::fp32), 1};
}

struct ListResults {
  Results operator()(const Gemm& op) const { return {{op.out}}; }
  Results operator()(const BatchedGemm& op) const { return {{op.out}}; }
  Results operator()(const Embed& op) const { return {{op.out}}; }
  Results operator()(const EmbedGradient& op) const { return {{op.d_matrix}}; }
  Results operator()(const AddNorm& op) const { return {{op.out, op.norm.input, op.norm.moments}}; }
  Results operator()(const AddNormGradient& op) const {
    return {{op.d_x, op.d_branch, op.d_gain, op.d_shift, op.d_bias}};
  }
  Results operator()(const Attention& op) const { return {{op.out}}; }
  Results operator()(const AttentionGradient& op) const {
    return {{op.d_queries, op.d_keys, op.d_values, op.d_bias}};
  }
  Results operator()(const Rotate& op) const { return {{op.x}}; }
  Results operator()(const Activate& op) const { return {{op.out}}; }
  Results operator()(const Multiply& op) const { return {{op.out}}; }
  Results operator()(const ApplyDropout& op) const { return {{op.out}}; }
  Results operator()(const ColumnSums& op) const { return {{op.x, op.sums}}; }
  Results operator()(const SummarizeLogits& op) const { return {{op.summaries}}; }
  Results operator()(const CrossEntropy& op) const {
    return {{op.losses, op.weight != 0 ? op.local.logits : Tensor()}};
  }
  Results operator()(const TopLogits& op) const { return exact(op.best); }
  Results operator()(const Sample& op) const { return exact(op.sampled); }
  Results operator()(const Convert& op) const { return {{op.to}}; }
  Results operator()(const Add& op) const { return {{op.to}}; }
  Results operator()(const GatherRows& op) const { return {{op.to}}; }
  Results operator()(const ScatterRows& op) const { return {{op.to}}; }
  Results operator()(const SquaredNorm& op) const { return {{op.sum}, Results::Match::as_own_type}; }
  Results operator()(const Adam& op) const { return all_of(op.chunks); }
  Results operator()(const NesterovMomentum& op) const { return all_of(op.chunks); }
  Results operator()(const Normalize& op) const { return {{op.out}}; }
  Results operator()(const Sgd& op) const { return all_of(op.chunks); }
  Results operator()(const UpdateEma& op) const { return all_of(op.chunks); }
  Results operator()(const Lstm& op) const { return {{op.gates, op.previous, op.cells, op.out}}; }
  Results operator()(const LstmGradient& op) const {
    return {{op.forward.gates, op.d_initial_hidden, op.d_initial_cell}};
  }
  Results operator()(const AdditiveAttention& op) const { return {{op.out}}; }
  Results operator()(const AdditiveAttentionGradient& op) const {
    return {{op.d_queries, op.d_keys, op.d_values, op.d_scorer}};
  }

  template <class T>
  static Results exact(std::span<T> values) {
    return {{column_of(values.data(), std::ssize(values))}, Results::Match::exactly};
  }

  Results all_of(std::span<const ParamChunk> chunks) const {
    Results results{.match = Results::Match::as_own_type};
    for (const ParamChunk& chunk : read(device, chunks)) {
      for (float* values : {chunk.master, chunk.slots[0], chunk.slots[1], chunk.gradient, chunk.ema})
        results.tensors.push_back(column_of(values, chunk.size));
      results.tensors.push_back(column_of(chunk.rounded, chunk.size));
    }
    return results;
  }

  Device& device;
};

Results results_of(const KernelCall& call, Device& device) {
  Results results = std::visit(ListResults{device}, call);
  std::erase_if(results.tensors, [](const Tensor& tensor) { return !tensor || tensor.size() == 0; });
  return results;
}

/// For reading and writing a view.
Arena room_for(Tensor view, Device& device) {
  return {device, round_up(view.bytes(), alignment), {"the self-test", "free the GPU"}};
}

std::vector<float> read_view(Device& device, Tensor view) {
  if (view.dense()) return read(device, view);
  Arena arena = room_for(view, device);
  const Tensor dense = arena.tensor(view.rows, view.cols, view.type);
  device.copy(view, dense);
  return read(device, dense);
}

void write_view(Device& device, std::span<const float> values, Tensor view) {
  if (view.dense()) return write(device, values, view);
  Arena arena = room_for(view, device);
  const Tensor dense = arena.tensor(view.rows, view.cols, view.type);
  write(device, values, dense);
  device.copy(dense, view);
}

}  // namespace

void RecordingKernels::run(const KernelCall& call) {
  kernels_.run(call);
  for (const Tensor& result : results_of(call, device_).tensors)
    record_.push_back(read_view(device_, result));
}

void ComparingKernels::run(const KernelCall& call) {
  using enum Results::Match;
  kernels_.run(call);
  const auto [tensors, match] = results_of(call, device_);
  for (const Tensor& result : tensors) {
    const std::vector<float> found = read_view(device_, result);
    const std::vector<float>& expected = record_.at(0);
    const double error = relative_error(found, expected);
    if (match == exactly && std::memcmp(found.data(), expected.data(), result.bytes()) != 0)
      throw WrongResult("the kernel {} chooses other tokens than the CPU's", name_of(call));
    if (!(error <= tolerance_of(match == as_own_type ? result.type : precision_)))
      throw WrongResult("the kernel {} differs from the CPU's by {:.2g} of its result", name_of(call), error);
    write_view(device_, expected, result);
    record_.pop_front();
  }
}

}  // namespace heddle
