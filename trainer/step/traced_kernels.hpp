/// Makes each kernel call a phase of a timeline, while that records kernels.
#pragma once

#include "model/kernels/kernels.hpp"
#include "parallel/devices/timeline.hpp"

namespace heddle {

class TracedKernels final : public Kernels {
 public:
  TracedKernels(Kernels& kernels, Timeline& timeline) : kernels_(kernels), timeline_(timeline) {}

  DeviceTraits traits() const override { return kernels_.traits(); }

  void run(const KernelCall& call) override {
    if (!timeline_.records_kernels()) return kernels_.run(call);
    Timeline::Label label{name_of(call)};
    if (const auto* gemm = std::get_if<Gemm>(&call))
      label.sizes = {gemm->out.rows, gemm->out.cols, gemm->transpose_a ? gemm->a.rows : gemm->a.cols};
    const Phase phase(&timeline_, label);
    kernels_.run(call);
  }

 private:
  Kernels& kernels_;
  Timeline& timeline_;
};

}  // namespace heddle
