#include "model/kernels/cpu/cpu_kernels.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

#include "model/kernels/cpu/attention_partition.hpp"
#include "model/kernels/cpu/gemm_partition.hpp"
#include "model/kernels/cpu/onednn_gemm.hpp"
#include "model/kernels/cpu/prefetch.hpp"
#include "model/kernels/cpu/relative_bias.hpp"
#include "model/kernels/cpu/thread_memory.hpp"
#include "model/kernels/cpu/time_steps.hpp"
#include "model/kernels/top_candidates.hpp"
#include "parallel/devices/arena.hpp"

// Highway includes this file again for each instruction set, with HWY_NAMESPACE named after it.
#define HWY_DISABLED_TARGETS ~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/kernels/cpu/cpu_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();

#include "model/kernels/cpu/vectors-inl.hpp"

#include "model/kernels/cpu/dropout-inl.hpp"
#include "model/kernels/cpu/packing-inl.hpp"
#include "model/kernels/cpu/tile-inl.hpp"

#include "model/kernels/cpu/cached_attention-inl.hpp"
#include "model/kernels/cpu/flash_tiles-inl.hpp"
#include "model/kernels/cpu/short_gemm-inl.hpp"
#include "model/kernels/cpu/short_sequence_attention-inl.hpp"

#include "model/kernels/cpu/activation-inl.hpp"
#include "model/kernels/cpu/adam-inl.hpp"
#include "model/kernels/cpu/add_norm-inl.hpp"
#include "model/kernels/cpu/embedding-inl.hpp"
#include "model/kernels/cpu/flash_backward-inl.hpp"
#include "model/kernels/cpu/flash_forward-inl.hpp"
#include "model/kernels/cpu/gemm-inl.hpp"
#include "model/kernels/cpu/logits-inl.hpp"
#include "model/kernels/cpu/muon-inl.hpp"
#include "model/kernels/cpu/rotate-inl.hpp"

#include "model/kernels/cpu/additive_attention-inl.hpp"
#include "model/kernels/cpu/attention-inl.hpp"
#include "model/kernels/cpu/batched_gemm-inl.hpp"
#include "model/kernels/cpu/step_gemm-inl.hpp"

#include "model/kernels/cpu/lstm-inl.hpp"

namespace heddle::HWY_NAMESPACE {

/// `Half` is the type through which it reads and writes bf16.
template <class Half>
class CpuKernels final : public Kernels {
 public:
  explicit CpuKernels(InstructionSet instructions) : instructions_(instructions) {}

  DeviceTraits traits() const override {
    return {.precision = instructions_ >= InstructionSet::avx512_bf16 ? DType::bf16 : DType::fp32,
            .micro_batch_tokens = 2048,
            .logit_rows = 512,
            .working_bytes = thread_count() * BlockedGemm<float>::packed_floats * size_of(DType::fp32),
            .key_gradient_sums = 2 * int64_t{thread_count()},
            .compiles_bf16_gemms = instructions_ == InstructionSet::amx};
  }

  void run(const KernelCall& call) override {
    std::visit([this](const auto& op) { this->compute(op); }, call);
  }

 private:
  void compute(const Gemm& op) {
    if (onednn_multiplies(op.a)) return onednn_.run(op);
    (half(op.a) ? gemm<Half> : gemm<float>)(op, memory_);
  }
  void compute(const BatchedGemm& op) {
    const int64_t alone = onednn_multiplies(op.a) ? 0 : op.count - op.count % thread_count();
    (half(op.a) ? batched_gemm<Half> : batched_gemm<float>)(op, alone, memory_,
                                                            [this](const Gemm& one) { compute(one); });
  }
  void compute(const Embed& op) { (half(op.out) ? embed<Half> : embed<float>)(op); }
  void compute(const EmbedGradient& op) {
    (half(op.d_out) ? embed_gradient<Half> : embed_gradient<float>)(op);
  }
  void compute(const AddNorm& op) { (half(op.x) ? add_norm<Half> : add_norm<float>)(op, memory_); }
  void compute(const AddNormGradient& op) {
    (half(op.d_out) ? add_norm_gradient<Half> : add_norm_gradient<float>)(op, memory_);
  }
  void compute(const Attention& op) { run_attention(op, nullptr); }
  void compute(const AttentionGradient& op) { run_attention(op.forward, &op); }
  void compute(const Rotate& op) { (half(op.x) ? rotate<Half> : rotate<float>)(op); }
  void compute(const Activate& op) { (half(op.x) ? activate<Half> : activate<float>)(op); }
  void compute(const Multiply& op) { (half(op.a) ? multiply<Half> : multiply<float>)(op); }
  void compute(const ApplyDropout& op) { (half(op.x) ? drop<Half> : drop<float>)(op); }
  void compute(const ColumnSums& op) { (half(op.x) ? column_sums<Half> : column_sums<float>)(op, memory_); }
  void compute(const SummarizeLogits& op) {
    if (op.two_copies)
      return (half(op.logits) ? summarize_logits<Half, true> : summarize_logits<float, true>)(op);
    (half(op.logits) ? summarize_logits<Half, false> : summarize_logits<float, false>)(op);
  }
  void compute(const CrossEntropy& op) {
    if (!op.summaries) {
      compute(op.local);
      return compute(op.summarized());
    }
    const bool in_bf16 = half(op.local.logits);
    if (op.local.two_copies) return (in_bf16 ? r_drop_cross_entropy<Half> : r_drop_cross_entropy<float>)(op);
    (in_bf16 ? cross_entropy<Half> : cross_entropy<float>)(op);
  }
  void compute(const TopLogits& op) { (half(op.logits) ? top_logits<Half> : top_logits<float>)(op); }
  void compute(const Sample& op) { sample(op); }
  void compute(const Convert& op) {
    (half(op.to) ? convert<float, Half> : convert<Half, float>)(op.from, op.to);
  }
  void compute(const Add& op) {
    if (half(op.to)) return (half(op.from) ? add<Half, Half> : add<float, Half>)(op);
    (half(op.from) ? add<Half, float> : add<float, float>)(op);
  }
  void compute(const GatherRows& op) { (half(op.to) ? gather_rows<Half> : gather_rows<float>)(op); }
  void compute(const ScatterRows& op) { (half(op.to) ? scatter_rows<Half> : scatter_rows<float>)(op); }
  void compute(const SquaredNorm& op) { squared_norm(op, memory_); }
  void compute(const Adam& op) { adam(op); }
  void compute(const NesterovMomentum& op) { nesterov_momentum(op); }
  void compute(const Normalize& op) { (half(op.out) ? divide_by_norm<Half> : divide_by_norm<float>)(op); }
  void compute(const Sgd& op) { sgd(op); }
  void compute(const UpdateEma& op) { update_ema(op); }
  void compute(const Lstm& op) { (half(op.out) ? lstm<Half> : lstm<float>)(op, memory_); }
  void compute(const LstmGradient& op) {
    (half(op.d_out) ? lstm_gradient<Half> : lstm_gradient<float>)(op, memory_);
  }
  void compute(const AdditiveAttention& op) {
    (half(op.out) ? additive_attention<Half> : additive_attention<float>)(op, memory_);
  }
  void compute(const AdditiveAttentionGradient& op) {
    (half(op.d_out) ? additive_attention_gradient<Half> : additive_attention_gradient<float>)(op, memory_);
  }

  static bool half(const Tensor& tensor) { return tensor.type == DType::bf16; }

  /// oneDNN is the faster only with instructions that our GEMMs do not use.
  bool onednn_multiplies(const Tensor& operand) const {
    constexpr bool has_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;
    return half(operand) ? instructions_ == InstructionSet::amx : !has_vectors;
  }

  void run_attention(const Attention& op, const AttentionGradient* gradient) {
    (half(op.queries) ? attention<Half> : attention<float>)(op, gradient, memory_);
  }

  InstructionSet instructions_;
  OnednnGemm onednn_;
  ThreadMemory memory_;
};

Kernels* new_kernels(InstructionSet instructions) {
#if HWY_TARGET == HWY_AVX3
  if (instructions >= InstructionSet::avx512_bf16) return new CpuKernels<NativeBFloat16>(instructions);
#endif
  return new CpuKernels<BFloat16>(instructions);
}

}  // namespace heddle::HWY_NAMESPACE

HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace heddle {

HWY_EXPORT(new_kernels);

std::unique_ptr<Kernels> make_cpu_kernels(InstructionSet instructions) {
  hwy::DisableTargets((instructions < InstructionSet::avx512 ? HWY_AVX3 : 0) |
                      (instructions < InstructionSet::avx2 ? HWY_AVX2 : 0));
  return std::unique_ptr<Kernels>(HWY_DYNAMIC_DISPATCH(new_kernels)(instructions));
}

}  // namespace heddle
#endif
