#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {

Matrix KernelTest::random(int64_t rows, int64_t cols, double deviation) {
  Matrix matrix(rows, cols);
  std::normal_distribution<float> normal(0, static_cast<float>(deviation));
  for (double& value : matrix.values) {
    value = with_element(type(), [&]<class T>(T) { return static_cast<float>(T(normal(generator_))); });
  }
  return matrix;
}

std::vector<Token> KernelTest::random_tokens(int64_t count, int32_t vocabulary) {
  std::uniform_int_distribution<int32_t> id(no_token, vocabulary - 1);
  std::vector<Token> tokens(count);
  for (int32_t i = 0; i < count; ++i) tokens[i] = {id(generator_), id(generator_), 40 + i / 11, i % 11};
  return tokens;
}

std::byte* KernelTest::allocate(size_t bytes) {
  return buffers_.emplace_back(device().allocate(std::max<int64_t>(bytes, 1), {"a test", ""})).get();
}

Tensor KernelTest::put_as(DType element, const Matrix& matrix, int64_t margin) {
  Tensor all{nullptr, element, matrix.rows, matrix.cols + margin};
  all.data = allocate(all.bytes());
  std::vector<float> values(all.size(), NAN);
  for (int64_t r = 0; r < matrix.rows; ++r) {
    for (int64_t c = 0; c < matrix.cols; ++c) values[r * all.cols + c] = static_cast<float>(matrix(r, c));
  }
  write(device(), values, all);
  return all.slice_cols({0, matrix.cols});
}

Matrix KernelTest::get(Tensor tensor) const {
  const std::vector<float> values = read(device(), {tensor.data, tensor.type, tensor.rows, tensor.stride});
  Matrix matrix(tensor.rows, tensor.cols);
  for (int64_t r = 0; r < tensor.rows; ++r) {
    for (int64_t c = 0; c < tensor.cols; ++c) matrix(r, c) = values[r * tensor.stride + c];
    for (int64_t c = tensor.cols; c < tensor.stride; ++c) {
      if (!std::isnan(values[r * tensor.stride + c])) ADD_FAILURE() << "a write past the end of row " << r;
    }
  }
  return matrix;
}

testing::AssertionResult KernelTest::matches(Tensor actual, const Matrix& expected) const {
  const Matrix found = get(actual);
  if (found.values.size() != expected.values.size()) return testing::AssertionFailure() << "another size";
  double largest = 0;
  for (const double value : expected.values) largest = std::max(largest, std::abs(value));
  const double tolerance = (type() == DType::fp32 ? 2e-5 : 1.5e-2) * largest + 1e-6;
  for (int64_t i = 0; i < std::ssize(found.values); ++i) {
    if (std::abs(found.values[i] - expected.values[i]) <= tolerance) continue;
    return testing::AssertionFailure() << "row " << i / found.cols << ", column " << i % found.cols << " is "
                                       << found.values[i] << " and not " << expected.values[i];
  }
  return testing::AssertionSuccess();
}

INSTANTIATE_TEST_SUITE_P(On, KernelTest,
                         testing::Combine(testing::ValuesIn(targets()),
                                          testing::Values(DType::fp32, DType::bf16)),
                         [](const auto& test) {
                           return std::get<Target>(test.param).name +
                                  (std::get<DType>(test.param) == DType::fp32 ? "_fp32" : "_bf16");
                         });

}  // namespace heddle
