// Prints the peak throughput, in FLOP/s, at which the system's oneDNN multiplies large matrices on OpenMP's
// threads. It uses none of heddle's kernels, so that it can judge them.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <oneapi/dnnl/dnnl.hpp>
#include <random>
#include <string_view>
#include <unordered_map>

namespace {

using dnnl::memory;
using Clock = std::chrono::steady_clock;

struct Shape {
  int64_t rows, inner, columns;
};

constexpr Shape shapes[] = {{1024, 1024, 1024}, {2048, 512, 512}, {2048, 512, 2048}, {2048, 2048, 2048}};
constexpr auto time_for_a_shape = std::chrono::milliseconds(500);
constexpr int fewest_repeats = 5;

/// Zeros would draw less power, and could run at a higher clock.
memory random_matrix(memory::dims sizes, const memory::desc& layout, dnnl::stream& stream) {
  memory plain({sizes, memory::data_type::f32, memory::format_tag::ab}, stream.get_engine());
  std::minstd_rand generator;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::generate_n(static_cast<float*>(plain.get_data_handle()), sizes[0] * sizes[1],
                  [&] { return uniform(generator); });
  memory matrix(layout, stream.get_engine());
  dnnl::reorder(plain, matrix).execute(stream, plain, matrix);
  stream.wait();
  return matrix;
}

/// oneDNN chooses the layout of the weights, which are packed before the clock starts.
double peak_flops(Shape shape, memory::data_type type, dnnl::stream& stream) {
  const dnnl::engine engine = stream.get_engine();
  const memory::dims a_sizes{shape.rows, shape.inner}, b_sizes{shape.inner, shape.columns};
  const memory::desc a(a_sizes, type, memory::format_tag::ab), b(b_sizes, type, memory::format_tag::any);
  const memory::desc out({shape.rows, shape.columns}, memory::data_type::f32, memory::format_tag::ab);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc plan(engine, a, b, out);
#else
  const dnnl::matmul::primitive_desc plan(dnnl::matmul::desc(a, b, out), engine);
#endif
  const dnnl::matmul gemm(plan);
  const std::unordered_map<int, memory> arguments{
      {DNNL_ARG_SRC, random_matrix(a_sizes, a, stream)},
      {DNNL_ARG_WEIGHTS, random_matrix(b_sizes, plan.weights_desc(), stream)},
      {DNNL_ARG_DST, memory(out, engine)}};

  auto shortest = Clock::duration::max();
  const auto end = Clock::now() + time_for_a_shape;
  for (int repeat = 0; repeat < fewest_repeats || Clock::now() < end; ++repeat) {
    const auto start = Clock::now();
    gemm.execute(stream, arguments);
    stream.wait();
    shortest = std::min(shortest, Clock::now() - start);
  }
  const auto flops = static_cast<double>(2 * shape.rows * shape.inner * shape.columns);
  return flops / std::chrono::duration<double>(shortest).count();
}

}  // namespace

int main(int count, char** words) try {
  const std::string_view precision = count == 2 ? words[1] : "";
  if (precision != "fp32" && precision != "bf16") {
    std::cerr << "Usage: gemm_peak fp32|bf16\n";
    return 2;
  }
  const auto type = precision == "bf16" ? memory::data_type::bf16 : memory::data_type::f32;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  double best = 0;
  for (const Shape& shape : shapes) best = std::max(best, peak_flops(shape, type, stream));
  std::cout << best << '\n';
} catch (const dnnl::error& error) {
  std::cerr << "gemm_peak: oneDNN failed, perhaps as this CPU lacks the precision: " << error.what() << '\n';
  return 1;
}
