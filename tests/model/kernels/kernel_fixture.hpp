/// One body of kernel tests for every device. Expected values are plain formulas in double precision.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "model/kernels/kernels.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

/// Kernels to test, and the memory that they work in.
struct Target {
  struct Opened {
    std::unique_ptr<Device> device;
    std::unique_ptr<Kernels> kernels;
  };

  std::string name;
  std::function<Opened()> open;
};

inline std::ostream& operator<<(std::ostream& stream, const Target& target) { return stream << target.name; }

/// Each test program defines its own.
std::vector<Target> targets();

struct Matrix {
  Matrix(int64_t row_count, int64_t col_count, double fill = 0)
      : rows(row_count), cols(col_count), values(rows * cols, fill) {}

  double& operator()(int64_t r, int64_t c = 0) { return values[r * cols + c]; }
  double operator()(int64_t r, int64_t c = 0) const { return values[r * cols + c]; }

  int64_t rows;
  int64_t cols;
  std::vector<double> values;
};

class KernelTest : public testing::TestWithParam<std::tuple<Target, DType>> {
 public:
  KernelTest() : opened_(std::get<Target>(GetParam()).open()) {}

  static DType type() { return std::get<DType>(GetParam()); }
  Device& device() const { return *opened_.device; }
  Kernels& kernels() const { return *opened_.kernels; }

  /// Normal values that the activations' type holds exactly.
  Matrix random(int64_t rows, int64_t cols, double deviation = 1);

  /// Tokens of a few sentences, with ids and labels below `vocabulary`.
  std::vector<Token> random_tokens(int64_t count, int32_t vocabulary);

  /// On the device, as activations. Each row is followed by `margin` elements that no kernel may use or
  /// change.
  Tensor put(const Matrix& matrix, int64_t margin = 0) { return put_as(type(), matrix, margin); }
  Tensor put_fp32(const Matrix& matrix) { return put_as(DType::fp32, matrix, 0); }

  /// Room for a result, full of NaN.
  Tensor blank(int64_t rows, int64_t cols, int64_t margin = 0) {
    return put(Matrix(rows, cols, NAN), margin);
  }
  Tensor blank_fp32(int64_t rows, int64_t cols) { return put_fp32(Matrix(rows, cols, NAN)); }

  template <class T>
  std::span<T> put(const std::vector<T>& values) {
    std::byte* memory = allocate(values.size() * sizeof(T));
    device().upload(std::as_bytes(std::span(values)), memory);
    return {reinterpret_cast<T*>(memory), values.size()};
  }

  Matrix get(Tensor tensor) const;

  /// Within the rounding of the activations' type, relative to the largest expected value.
  testing::AssertionResult matches(Tensor actual, const Matrix& expected) const;

  static Dropout some_dropout() { return Dropout::with_rate(0.25, Random(7)); }
  /// What dropout multiplies by.
  static double mask(const Dropout& dropout, const Token& token, int64_t draw) {
    return dropout.keeps(dropout.of(token), draw) ? dropout.scale : 0;
  }

 private:
  std::byte* allocate(size_t bytes);
  Tensor put_as(DType element, const Matrix& matrix, int64_t margin);

  Target::Opened opened_;
  std::vector<Buffer> buffers_;
  std::mt19937 generator_{1};
};

}  // namespace heddle
