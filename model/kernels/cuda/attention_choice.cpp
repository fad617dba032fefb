#include "model/kernels/cuda/attention_choice.hpp"

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/relative_error.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/arena.hpp"

namespace heddle {

namespace {

/// Our kernels, with cuDNN's interface.
class OwnAttention final : public FusedAttention {
 public:
  explicit OwnAttention(const gpu::Launcher& launcher) : launcher_(launcher) {}

  void run(const Attention& op) override {
    if (!gpu::try_on_tensor_cores(op, launcher_)) gpu::run_plain(op, launcher_);
  }
  void run(const AttentionGradient& op) override {
    if (!gpu::try_on_tensor_cores(op, launcher_)) gpu::run_plain(op, launcher_);
  }

 private:
  const gpu::Launcher& launcher_;
};

/// The output and the three gradients, for heads like these and a packed batch of random numbers.
std::vector<std::vector<float>> results_of_example(FusedAttention& kernel, Attention op, Device& device) {
  constexpr int32_t rows = 400;
  const std::vector<Span> spans =
      op.mask.causal
          ? std::vector<Span>{{0, 250, 0, 250},
                              {250, 1, 250, 1},
                              {251, 140, 251, 140},
                              {391, 9, 0, 0},
                              {0, 0, 391, 9}}
          : std::vector<Span>{
                {0, 250, 0, 131}, {250, 1, 131, 255}, {251, 140, 386, 1}, {391, 9, 0, 0}, {0, 0, 387, 13}};
  AttentionGradient gradient;
  std::span<Span> on_device;
  const std::array inputs{&op.queries, &op.keys, &op.values, &gradient.d_out};
  const std::array results{&op.out, &gradient.d_queries, &gradient.d_keys, &gradient.d_values};
  gradient = {op, op.out, op.queries, op.keys, op.values};
  const Arena memory = fitted_arena(device, {"the check of cuDNN", "free the GPU"}, [&](Arena& arena) {
    for (const auto& tensors : {inputs, results}) {
      for (Tensor* tensor : tensors) *tensor = arena.tensor(rows, tensor->cols, tensor->type);
    }
    op.softmax_stats = arena.tensor(rows, op.softmax_stats.cols, DType::fp32);
    on_device = arena.array<Span>(spans.size());
  });
  device.upload(std::as_bytes(std::span(spans)), std::as_writable_bytes(on_device).data());
  op.mask.spans = on_device;
  op.mask.measure(spans);
  op.tokens = {};
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<float> values(inputs[i]->size());
    // The scores then have a deviation of about 1, whatever their scale.
    const double width = i == 0 ? 4 / (op.scale() * std::sqrt(op.d_k())) : 4;
    for (size_t j = 0; j < values.size(); ++j)
      values[j] = static_cast<float>(width * (Random(i).uniform(j) - 0.5));
    write(device, values, *inputs[i]);
    write(device, std::vector(results[i]->size(), NAN), *results[i]);
  }

  kernel.run(gradient.forward = op);
  kernel.run(gradient);
  std::vector<std::vector<float>> found(results.size());
  std::ranges::transform(results, found.begin(), [&](const Tensor* result) { return read(device, *result); });
  return found;
}

}  // namespace

bool suits_cudnn(const Attention& op, int64_t workspace_bytes) {
  const AttentionMask& mask = op.mask;
  // Two of a batch's spans hold its padding.
  const int64_t sequences = std::max<int64_t>(1, std::ssize(mask.spans) - 2);
  const bool is_long = std::min(op.queries.rows, op.keys.rows) >= long_span * sequences;
  const bool is_plain =
      op.dropout.threshold == 0 && !op.bias.table && mask.key_rows.empty() && (mask.square || !mask.causal);
  const bool has_whole_groups = op.heads.begin % op.group == 0 && op.heads.size() % op.group == 0;
  const bool has_usual_heads =
      op.queries.type == DType::bf16 && op.d_k() == op.d_v() && op.d_k() % 16 == 0 && op.d_k() <= 128;
  return is_long && is_plain && has_whole_groups && has_usual_heads &&
         gpu::rows_are_aligned({op.queries, op.keys, op.values, op.out}) &&
         CudnnShape(op).bytes_for_key_head() <= workspace_bytes;
}

template <class Call>
void AttentionChoice::run(const Call& op, const Attention& forward) {
  if (forward.mask.spans.empty() || forward.heads.empty()) return;
  if (std::max(forward.d_k(), forward.d_v()) > gpu::largest_head) {
    throw InputError(
        "a GPU takes heads of up to {} features, but model.d-k is {} and model.d-v is {}; use smaller "
        "heads, or --device cpu",
        gpu::largest_head, forward.d_k(), forward.d_v());
  }
  if (suits_cudnn(forward, workspace_bytes_)) {
    std::optional<bool>& trusted = trusted_[forward.mask.causal ? 1 : 0];
    if (!trusted) trusted = passes_check(forward);
    if (*trusted) return cudnn_->run(op);
  }
  OwnAttention(launcher_).run(op);
}

template void AttentionChoice::run(const Attention&, const Attention&);
template void AttentionChoice::run(const AttentionGradient&, const Attention&);

bool AttentionChoice::passes_check(const Attention& like) try {
  constexpr double tolerance = 0.02;
  if (!cudnn_) cudnn_ = open_();
  if (!cudnn_) return false;
  OwnAttention own(launcher_);
  const auto expected = results_of_example(own, like, device_);
  const auto found = results_of_example(*cudnn_, like, device_);
  for (size_t i = 0; i < found.size(); ++i) {
    const double error = relative_error(found[i], expected[i]);
    if (!(error <= tolerance)) throw CudnnError("its results differ from heddle's by {:.2g}", error);
  }
  return true;
} catch (const CudnnError& error) {
  warn("attention over long sequences uses heddle's slower kernel in place of cuDNN, since {}", error.what());
  return false;
}

}  // namespace heddle
