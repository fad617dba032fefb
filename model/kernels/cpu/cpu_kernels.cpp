#include "model/kernels/cpu/cpu_kernels.hpp"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "model/kernels/cpu/products.hpp"
#include "model/kernels/cpu/thread_memory.hpp"

// Highway includes this file again for each instruction set, with HWY_NAMESPACE named after it.
#define HWY_DISABLED_TARGETS ~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/kernels/cpu/cpu_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();

#include "model/kernels/cpu/vectors-inl.hpp"

#include "model/kernels/cpu/dropout-inl.hpp"

#include "model/kernels/cpu/activation-inl.hpp"
#include "model/kernels/cpu/adam-inl.hpp"
#include "model/kernels/cpu/add_norm-inl.hpp"
#include "model/kernels/cpu/attention-inl.hpp"
#include "model/kernels/cpu/embedding-inl.hpp"
#include "model/kernels/cpu/logits-inl.hpp"

namespace heddle::HWY_NAMESPACE {

class CpuKernels final : public Kernels {
 public:
  explicit CpuKernels(bool widen_bf16) : widen_bf16_(widen_bf16) {}

  Preferences preferences() const override {
    return {.precision = cpu_has_bf16() ? DType::bf16 : DType::fp32,
            .micro_batch_tokens = 2048,
            .logit_rows = 512};
  }

  void run(const Product& op) override { half(op.a) && widen_bf16_ ? run_widened(op) : products_.run(op); }
  void run(const Embed& op) override { (half(op.out) ? embed<BFloat16> : embed<float>)(op); }
  void run(const EmbedGradient& op) override {
    (half(op.d_out) ? embed_gradient<BFloat16> : embed_gradient<float>)(op);
  }
  void run(const AddNorm& op) override { (half(op.x) ? add_norm<BFloat16> : add_norm<float>)(op, memory_); }
  void run(const AddNormGradient& op) override {
    (half(op.d_out) ? add_norm_gradient<BFloat16> : add_norm_gradient<float>)(op, memory_);
  }
  void run(const Attention& op) override { run_attention(op, nullptr); }
  void run(const AttentionGradient& op) override { run_attention(op.forward, &op); }
  void run(const Gelu& op) override { (half(op.x) ? gelu<BFloat16> : gelu<float>)(op); }
  void run(const ColumnSums& op) override {
    (half(op.x) ? column_sums<BFloat16> : column_sums<float>)(op, memory_);
  }
  void run(const SummarizeLogits& op) override {
    (half(op.logits) ? summarize_logits<BFloat16> : summarize_logits<float>)(op);
  }
  void run(const CrossEntropy& op) override {
    (half(op.share.logits) ? cross_entropy<BFloat16> : cross_entropy<float>)(op);
  }
  void run(const TopLogits& op) override { (half(op.logits) ? top_logits<BFloat16> : top_logits<float>)(op); }
  void run(const Convert& op) override {
    (half(op.to) ? convert<float, BFloat16> : convert<BFloat16, float>)(op.from, op.to);
  }
  void run(const SquaredNorm& op) override { squared_norm(op, memory_); }
  void run(const Adam& op) override { adam(op); }

 private:
  static bool half(const Tensor& tensor) { return tensor.type == DType::bf16; }

  void run_attention(const Attention& op, const AttentionGradient* gradient) {
    (half(op.queries) ? attention<BFloat16> : attention<float>)(op, gradient, memory_);
  }

  /// The result that bf16 instructions would give, up to the order of the sums.
  void run_widened(const Product& op) {
    const int64_t count = op.a.size() + op.b.size() + (half(op.out) ? op.out.size() : 0);
    std::byte* next = memory_.rows(divide_up(count, thread_count())).data;
    const auto widen = [&](const Tensor& narrow, bool filled) HWY_ATTR {
      const Tensor wide{next, DType::fp32, narrow.rows, narrow.cols};
      next += wide.bytes();
      if (filled) convert<BFloat16, float>(narrow, wide);
      return wide;
    };
    Product wide = op;
    wide.a = widen(op.a, true);
    wide.b = widen(op.b, true);
    if (half(op.out)) wide.out = widen(op.out, op.accumulate);
    products_.run(wide);
    if (half(op.out)) convert<float, BFloat16>(wide.out, op.out);
  }

  bool widen_bf16_;
  Products products_;
  ThreadMemory memory_;
};

Kernels* new_kernels(bool widen_bf16) { return new CpuKernels(widen_bf16); }

}  // namespace heddle::HWY_NAMESPACE

HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace heddle {

HWY_EXPORT(new_kernels);

std::unique_ptr<Kernels> make_cpu_kernels(Bf16Products bf16) {
  const bool widen_bf16 = bf16 == Bf16Products::fastest && !cpu_has_bf16();
  return std::unique_ptr<Kernels>(HWY_DYNAMIC_DISPATCH(new_kernels)(widen_bf16));
}

}  // namespace heddle
#endif
