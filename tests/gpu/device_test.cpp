#include <numeric>

#include "model/kernels/cuda/cublaslt_gemm.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/arena.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::Each;
using testing::ElementsAre;

std::vector<float> counting(int64_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

class GpuDevice : public testing::Test {
 protected:
  Tensor put(int64_t rows, int64_t cols, const std::vector<float>& values, DType type = DType::fp32) {
    const Tensor tensor = arena.tensor(rows, cols, type);
    write(device, values, tensor);
    return tensor;
  }

  CudaDevice device;
  gpu::Launcher launcher{device};
  Arena arena{device, 48 << 20, {"a test", ""}};
};

TEST_F(GpuDevice, FreshMemoryIsZeroAndAlignedEvenIfEmpty) {
  EXPECT_THAT(read(device, arena.tensor(1000, 1, DType::fp32)), Each(0));
  const Buffer empty = device.allocate(0, {});
  EXPECT_NE(empty, nullptr);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(empty.get()) % alignment, 0);
}

TEST_F(GpuDevice, ATensorLargerThanThePinnedRingGoesThereAndBack) {
  const std::vector<float> values = counting(5'000'003);
  EXPECT_TRUE(read(device, put(std::ssize(values), 1, values)) == values);
}

TEST_F(GpuDevice, UploadsThatLapTheRingMayReuseTheirSourceAtOnce) {
  const Tensor all = arena.tensor(100, 100'003, DType::fp32);
  std::vector<float> row;
  for (int64_t r = 0; r < all.rows; ++r) {
    row.assign(all.cols, static_cast<float>(r));
    device.upload(std::as_bytes(std::span(row)), all.slice_rows({r, r + 1}).data);
  }
  for (int64_t r = 0; r < all.rows; ++r) {
    row.assign(all.cols, static_cast<float>(r));
    ASSERT_TRUE(read(device, all.slice_rows({r, r + 1})) == row) << r;
  }
}

TEST_F(GpuDevice, CopyAndZeroKeepWithinTheirViews) {
  for (const DType type : {DType::fp32, DType::bf16}) {
    const Tensor from = put(2, 3, counting(6), type);
    const Tensor to = put(2, 4, std::vector(8, 9.0F), type);
    device.copy(from.slice_cols({1, 3}), to.slice_cols({0, 2}));
    device.zero(to.slice_cols({3, 4}));
    device.zero(to.slice_cols({2, 2}));
    device.copy(from.slice_rows({}), from.slice_rows({1, 1}));
    EXPECT_THAT(read(device, to), ElementsAre(1, 2, 9, 0, 4, 5, 9, 0));
  }
}

TEST_F(GpuDevice, RunningOutOfMemorySaysHowMuchWasNeededAndWhatLowersIt) {
  const auto take_too_much = [&] { device.allocate(2'000'000'000'000, {"the test", "lower --this"}); };
  EXPECT_THAT(take_too_much,
              Refuses<Error>("2000.00 GB are needed for the test", "GB are free", "lower --this"));
  EXPECT_THAT(read(device, put(1, 1, {7})), ElementsAre(7));
}

TEST_F(GpuDevice, AWaitReportsAFailedHealthCheck) {
  const struct Broken final : HealthCheck {
    void check_health() const override { throw Error("the link is cut"); }
  } link{};
  device.add_health_check(link);
  EXPECT_THAT([&] { device.finish(); }, Refuses<Error>("the link is cut"));
  device.remove_health_check(link);
  device.finish();
}

/// TF32 has 10 bits after the point, and would make each factor 1.
TEST_F(GpuDevice, AnFp32GemmKeepsAllTheBitsOfItsOperands) {
  constexpr int64_t n = 128;
  constexpr float factor = 1 + 0x1p-14F;
  const Gemm gemm{.a = put(n, n, std::vector(n * n, factor)),
                  .b = put(n, n, std::vector(n * n, 1.0F)),
                  .out = arena.tensor(n, n, DType::fp32)};
  CublasLtGemm(device, launcher).run(gemm);
  EXPECT_THAT(read(device, gemm.out), Each(n * factor));
}

/// The shapes stay the same, so a plan made for an aligned view must not be taken for the others.
TEST_F(GpuDevice, AGemmTakesViewsThatStartAnywhere) {
  constexpr int64_t n = 16;
  CublasLtGemm cublas(device, launcher);
  for (const DType type : {DType::fp32, DType::bf16}) {
    for (const int64_t shift : {0, 8, 2, 1}) {
      const Range view{shift, shift + n};
      const Tensor ones = put(n, 2 * n, std::vector(2 * n * n, 1.0F), type).slice_cols(view);
      const Tensor out = put(n, 2 * n, std::vector(2 * n * n, -1.0F), type);
      cublas.run({.a = ones,
                  .b = ones,
                  .out = out.slice_cols(view),
                  .transpose_b = true,
                  .bias = put(2 * n, 1, counting(2 * n)).slice_rows(view)});
      const std::vector<float> found = read(device, out);
      for (int64_t i = 0; i < out.size(); ++i) {
        const int64_t column = i % out.cols;
        ASSERT_EQ(found[i], view.contains(column) ? n + column : -1) << shift << " " << i;
      }
    }
  }
}

}  // namespace
}  // namespace heddle
