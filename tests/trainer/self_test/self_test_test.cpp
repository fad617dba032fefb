#include "trainer/self_test/self_test.hpp"

#include <gmock/gmock.h>

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/devices/cpu_device.hpp"

namespace heddle {
namespace {

/// The CPU's kernels, of which one does nothing.
class Skipping final : public Kernels {
 public:
  explicit Skipping(size_t skipped) : skipped_(skipped) {}

  DeviceTraits traits() const override { return gpu_traits(int64_t{1} << 33, 4); }

  void run(const KernelCall& call) override {
    if (call.index() != skipped_) return kernels_->run(call);
    name = name_of(call);
  }

  std::string name;

 private:
  size_t skipped_;
  std::unique_ptr<Kernels> kernels_ = make_cpu_kernels();
};

TEST(SelfTest, PassesSoundKernels) {
  CpuDevice device;
  Skipping none(std::variant_npos);
  EXPECT_EQ(find_fault(device, none, {DType::fp32}), std::nullopt);
  EXPECT_EQ(find_fault(device, none, {DType::bf16, /*long_sequences=*/true}), std::nullopt);
}

template <class... Calls>
constexpr std::array<bool, sizeof...(Calls)> gpus_have(const std::variant<Calls...>& /*any*/) {
  return {!is_recurrent_call<Calls>...};
}

TEST(SelfTest, NamesWhicheverKernelIsWrong) {
  CpuDevice device;
  for (size_t kernel = 0; kernel < std::variant_size_v<KernelCall>; ++kernel) {
    if (!gpus_have(KernelCall())[kernel]) continue;
    Skipping kernels(kernel);
    const std::string fault = find_fault(device, kernels, {DType::bf16}).value_or("");
    EXPECT_THAT(fault, testing::HasSubstr("computes wrongly: in bf16, the kernel " + kernels.name + ' '))
        << kernel;
  }
}

}  // namespace
}  // namespace heddle
