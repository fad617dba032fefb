/// Which kernel computes attention: cuDNN's for long spans, and ours for the rest. The rule is fixed.
#pragma once

#include <functional>
#include <optional>

#include "model/kernels/cuda/cudnn_attention.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// Whether cuDNN can give our results within so much workspace, and the spans are long enough to gain by it.
bool suits_cudnn(const Attention& op, int64_t workspace_bytes);

/// It opens cuDNN at the first call that suits it. Before the first causal such call, and the first other
/// one, it compares cuDNN with our kernel on random numbers. If that fails it warns, and our kernel takes
/// those calls too.
class AttentionChoice {
 public:
  using Open = std::function<std::unique_ptr<FusedAttention>()>;

  AttentionChoice(Device& device, const gpu::Launcher& launcher, int64_t workspace_bytes, Open open)
      : device_(device), launcher_(launcher), workspace_bytes_(workspace_bytes), open_(std::move(open)) {}

  void run(const Attention& op) { run(op, op); }
  void run(const AttentionGradient& op) { run(op, op.forward); }

 private:
  template <class Call>
  void run(const Call& op, const Attention& forward);
  bool passes_check(const Attention& like);

  Device& device_;
  const gpu::Launcher& launcher_;
  int64_t workspace_bytes_;
  Open open_;
  std::unique_ptr<FusedAttention> cudnn_;
  std::array<std::optional<bool>, 2> trusted_;  ///< without and with a causal mask
};

}  // namespace heddle
