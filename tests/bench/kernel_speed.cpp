// Times the CPU's kernels alone, in GFLOP/s.
//
//   kernel_speed gemm fp32|bf16         heddle's GEMM against oneDNN's, at the shapes of a step of tiny and
//   base kernel_speed attention fp32|bf16    causal attention, forward and backward, at several contexts

#include <fmt/format.h>

#include <random>

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "model/kernels/cpu/onednn_gemm.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/devices/arena.hpp"
#include "parallel/devices/cpu_device.hpp"

namespace heddle {
namespace {

class Bench {
 public:
  explicit Bench(DType type) : type_(type) {}

  /// A linear layer's three GEMMs. Each side's weights lie as in training, so oneDNN packs them in each call.
  void race(const char* name, int64_t tokens, int64_t inputs, int64_t outputs) {
    const Arena::Scope scope(arena_);
    const Tensor x = random(tokens, inputs), w = random(outputs, inputs), y = random(tokens, outputs);
    const Tensor d_w = arena_.tensor(outputs, inputs, DType::fp32);
    device_.zero(d_w);
    const std::array<Gemm, 3> gemms{{{.a = x, .b = w, .out = random(tokens, outputs), .transpose_b = true},
                                     {.a = y, .b = w, .out = random(tokens, inputs)},
                                     {.a = y, .b = x, .out = d_w, .transpose_a = true, .accumulate = true}}};
    const auto gigaflops = static_cast<double>(2 * tokens * inputs * outputs) * 1e-9;
    fmt::print("{:<18}", name);
    for (const Gemm& gemm : gemms) {
      const auto [ours, theirs] = in_turns([&] { kernels_->run(gemm); }, [&] { onednn_.run(gemm); });
      fmt::print("{:10.0f} /{:4.0f}", gigaflops / ours, gigaflops / theirs);
    }
    fmt::print("\n");
  }

  /// The FLOPs are those that are not masked, and the backward's recomputation is not among them.
  void attention(int32_t context, double dropout) {
    constexpr int64_t heads = 4;
    constexpr int64_t width = heads * 64;
    const Arena::Scope scope(arena_);
    std::vector<Span> spans;
    std::vector<Token> tokens;
    for (int32_t first = 0; first < 2048; first += context) {
      spans.push_back({first, context, first, context});
      for (int32_t i = 0; i < context; ++i) tokens.push_back({.sentence = first, .position = i});
    }
    const int64_t rows = std::ssize(tokens);
    const Tensor fused = random(rows, 3 * width), d_fused = random(rows, 3 * width);
    const auto third = [](Tensor all, int64_t i) { return all.slice_cols(split(all.cols, 3, i)); };
    const Attention forward{third(fused, 0),
                            third(fused, 1),
                            third(fused, 2),
                            {0, heads},
                            heads,
                            {spans, {}, context, context, true},
                            tokens,
                            Dropout::with_rate(dropout, Random(1)),
                            random(rows, width),
                            arena_.tensor(rows, 2 * heads, DType::fp32)};
    const AttentionGradient backward{forward, random(rows, width), third(d_fused, 0), third(d_fused, 1),
                                     third(d_fused, 2)};
    const auto [there, back] = in_turns([&] { kernels_->run(forward); }, [&] { kernels_->run(backward); });
    const auto gigaflops = static_cast<double>(2 * rows * width * (context + 1)) * 1e-9;
    fmt::print("{:7}{:9}{:9.0f}{:10.0f}\n", context, dropout, gigaflops / there, 2 * gigaflops / back);
  }

 private:
  /// The median seconds of each.
  static std::pair<double, double> in_turns(const std::function<void()>& first,
                                            const std::function<void()>& second) {
    std::array<std::vector<double>, 2> times;
    for (const double end = host_seconds() + 0.4; times[0].size() < 5 || host_seconds() < end;) {
      for (const int which : {0, 1}) {
        const double began = host_seconds();
        which == 0 ? first() : second();
        times[which].push_back(host_seconds() - began);
      }
    }
    for (std::vector<double>& all : times) std::ranges::sort(all);
    return {times[0][times[0].size() / 2], times[1][times[1].size() / 2]};
  }

  Tensor random(int64_t rows, int64_t cols) {
    std::vector<float> values(rows * cols);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(generator_); });
    const Tensor tensor = arena_.tensor(rows, cols, type_);
    write(device_, values, tensor);
    return tensor;
  }

  DType type_;
  CpuDevice device_;
  Arena arena_{device_, 1 << 30, {"the operands", "free some memory"}};
  /// With AMX, heddle would hand its bf16 GEMMs to oneDNN.
  std::unique_ptr<Kernels> kernels_ =
      make_cpu_kernels(std::min(widest_instructions(), InstructionSet::avx512_bf16));
  OnednnGemm onednn_;
  std::minstd_rand generator_;
};

void race_gemms(Bench& bench) {
  fmt::print("{:<18}{:>16}{:>16}{:>16}\n", "heddle / oneDNN", "forward", "input gradient", "weight gradient");
  bench.race("tiny: qkv", 2048, 128, 384);
  bench.race("tiny: output", 2048, 128, 128);
  bench.race("tiny: up", 2048, 128, 256);
  bench.race("tiny: down", 2048, 256, 128);
  bench.race("tiny: logits", 512, 128, 10000);
  bench.race("base: qkv", 2048, 512, 1536);
  bench.race("base: output", 2048, 512, 512);
  bench.race("base: up", 2048, 512, 2048);
  bench.race("base: down", 2048, 2048, 512);
  bench.race("base: logits", 512, 512, 37000);
}

void time_attention(Bench& bench) {
  fmt::print("context  dropout  forward  backward\n");
  for (const int32_t context : {16, 32, 48, 64, 128, 256, 1024, 2048, 8192}) {
    for (const double dropout : {0.0, 0.1}) bench.attention(context, dropout);
  }
}

}  // namespace
}  // namespace heddle

int main(int count, char** words) try {
  using namespace heddle;
  const std::string_view what = count == 3 ? words[1] : "", precision = count == 3 ? words[2] : "";
  if ((what != "gemm" && what != "attention") || (precision != "fp32" && precision != "bf16")) {
    fmt::print(stderr, "Usage: kernel_speed gemm|attention fp32|bf16\n");
    return 2;
  }
  start_threads(thread_count());
  Bench bench(precision == "bf16" ? DType::bf16 : DType::fp32);
  what == "gemm" ? race_gemms(bench) : time_attention(bench);
} catch (const std::exception& error) {
  std::fprintf(stderr, "kernel_speed: %s\n", error.what());
  return 1;
}
