#include "model/kernels/cuda/cuda_kernels.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/arena.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::Each;
using testing::FloatNear;

class GpuKernels : public testing::Test {
 protected:
  template <class T>
  std::span<T> put(const std::vector<T>& values) {
    const std::span<T> array = arena.array<T>(values.size());
    device.upload(std::as_bytes(std::span(values)), std::as_writable_bytes(array).data());
    return array;
  }

  CudaDevice device;
  std::unique_ptr<Kernels> kernels = make_cuda_kernels(device);
  Arena arena{device, 1 << 20, {"a test", ""}};
};

TEST_F(GpuKernels, AHeadOfMoreThan512FeaturesIsRefused) {
  const Tensor x = arena.tensor(1, 513, DType::fp32);
  const Attention call{x, x, x, {0, 1}, 1, {put<Span>({{0, 1, 0, 1}})}};
  EXPECT_THAT([&] { kernels->run(call); },
              Refuses<InputError>("up to 512", "model.d-k is 513", "--device cpu"));
}

/// Three narrow views into one matrix, whose last row starts past element 2^31.
TEST_F(GpuKernels, HugeOffsetsDoNotOverflow) {
  constexpr int64_t rows = 3;
  constexpr int64_t cols = 32;
  constexpr int64_t stride = (1 << 30) + 64;
  const Buffer memory =
      device.allocate(((rows - 1) * stride + 3 * cols) * size_of(DType::bf16), {"a test", ""});
  const Tensor all{memory.get(), DType::bf16, rows, 3 * cols, stride};
  const Tensor x = all.slice_cols({0, cols}), sum = all.slice_cols({cols, 2 * cols});
  const Tensor out = all.slice_cols({2 * cols, 3 * cols});
  for (int64_t r = 0; r < rows; ++r) {
    write(device, std::vector<float>(cols, r + 1.0F), {x.slice_rows({r, r + 1}).data, x.type, 1, cols});
  }

  // The rows of `sum` are 2, 4 and 6. With equal keys, those of `out` are their running means.
  const Tensor zeros = arena.tensor(rows, cols, DType::bf16);
  const Tensor totals = arena.tensor(cols, 1, DType::fp32);
  kernels->run(AddNorm{.x = x, .branch = x, .bias = totals, .out = sum});
  kernels->run(Attention{.queries = x,
                         .keys = zeros,
                         .values = sum,
                         .heads = {0, 1},
                         .all_heads = 1,
                         .mask = {put<Span>({{0, rows, 0, rows}}), {}, rows, rows, true},
                         .out = out,
                         .softmax_stats = arena.tensor(rows, 2, DType::fp32)});
  kernels->run(ColumnSums{out, totals});
  EXPECT_THAT(read(device, totals), Each(FloatNear(2 + 3 + 4, 1e-6F)));
}

}  // namespace
}  // namespace heddle
