/// The rule that sends attention to cuDNN, and the check before it. Our own kernel stands in for the library.
#include "model/kernels/cuda/attention_choice.hpp"

#include <gmock/gmock.h>

#include "model/kernels/cuda/calls.hpp"
#include "parallel/devices/arena.hpp"
#include "parallel/devices/cuda/cuda_device.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t workspace = 1 << 30;

class ChoiceOfAttention : public testing::Test {
 protected:
  enum class Library { right, wrong_forward, wrong_backward, failing };

  class StandIn final : public FusedAttention {
   public:
    StandIn(ChoiceOfAttention& test, Library library) : test_(test), library_(library) {}

    void run(const Attention& op) override {
      if (library_ == Library::failing) throw CudnnError("it has no kernel");
      test_.library_calls += op.out.data == test_.call.out.data ? 1 : 0;
      Attention changed = op;
      changed.mask.causal = library_ != Library::wrong_forward;
      gpu::try_on_tensor_cores(changed, test_.launcher);
    }

    void run(const AttentionGradient& op) override {
      gpu::try_on_tensor_cores(op, test_.launcher);
      if (library_ == Library::wrong_backward) test_.device.zero(op.d_keys.slice_rows({250, 251 + 9}));
    }

   private:
    ChoiceOfAttention& test_;
    Library library_;
  };

  ChoiceOfAttention() {
    const std::vector<Span> spans{{0, rows, 0, rows}};
    call.mask = {.spans = put(spans), .causal = true};
    call.mask.measure(spans);
  }

  template <class T>
  std::span<T> put(const std::vector<T>& values) {
    const std::span<T> array = arena.array<T>(values.size());
    device.upload(std::as_bytes(std::span(values)), std::as_writable_bytes(array).data());
    return array;
  }

  /// Runs the call twice, and returns what was said.
  std::string run_with(Library library) {
    write(device, std::vector(x.size(), 1.0F), x);
    AttentionChoice choice(device, launcher, workspace,
                           [&] { return std::make_unique<StandIn>(*this, library); });
    testing::internal::CaptureStderr();
    choice.run(call);
    choice.run(call);
    EXPECT_THAT(read(device, call.out), testing::Each(testing::FloatNear(1, 0.01)));
    return testing::internal::GetCapturedStderr();
  }

  static constexpr int32_t rows = long_span;
  CudaDevice device;
  gpu::Launcher launcher{device};
  Arena arena{device, 1 << 20, {"a test", ""}};
  Tensor x = arena.tensor(rows, 32, DType::bf16);
  Attention call{x,
                 x,
                 x,
                 {0, 1},
                 1,
                 {},
                 {},
                 {},
                 arena.tensor(rows, 32, DType::bf16),
                 arena.tensor(rows, 2, DType::fp32)};
  int library_calls = 0;
};

TEST_F(ChoiceOfAttention, TakesALibraryThatAgreesWithOurKernel) {
  EXPECT_EQ(run_with(Library::right), "");
  EXPECT_EQ(library_calls, 2);
}

TEST_F(ChoiceOfAttention, WarnsOnceOfOneThatIsWrongOrFailsAndDoesWithoutIt) {
  for (const Library library : {Library::wrong_forward, Library::wrong_backward, Library::failing}) {
    const std::string said = run_with(library);
    EXPECT_THAT(said,
                HasSubstr(library == Library::failing ? "since it has no kernel" : "its results differ"));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1);
    EXPECT_EQ(library_calls, 0);
  }
}

TEST_F(ChoiceOfAttention, KeepsWhatCudnnWouldComputeOtherwiseOrNoFaster) {
  EXPECT_TRUE(suits_cudnn(call, workspace));
  EXPECT_FALSE(suits_cudnn(call, 1000));
  const std::vector<std::function<void(Attention&)>> changes{
      [](Attention& op) { op.dropout = Dropout::with_rate(0.1, {}); },
      [](Attention& op) { op.bias.table = op.softmax_stats; },
      [](Attention& op) { op.queries.type = DType::fp32; },
      [](Attention& op) { op.queries.rows = rows - 1; },
      [](Attention& op) { op.mask.square = false; },
      [](Attention& op) { op.group = 2; },
      [](Attention& op) { op.keys.stride = 33; },
      [&](Attention& op) { op.mask.key_rows = put(std::vector{0}); }};
  for (size_t i = 0; i < changes.size(); ++i) {
    Attention changed = call;
    changes[i](changed);
    EXPECT_FALSE(suits_cudnn(changed, workspace)) << i;
  }
}

TEST_F(ChoiceOfAttention, TellsCudnnOfNoSpanThatLacksASideAndZeroesItsRows) {
  const Tensor out = arena.tensor(5, 8, DType::bf16);
  write(device, std::vector(out.size(), 1.0F), out);
  const std::span lengths = put(std::vector<int32_t>(10));
  const std::span offsets = put(std::vector<int64_t>(5 * gpu::RaggedLayout::most_matrices));
  const std::span spans = put<Span>({{0, 1, 0, 7}, {1, 2, 7, 9}, {3, 2, 0, 0}});
  gpu::run(gpu::RaggedLayout{spans, 4, 5, lengths.data(), offsets.data(), {{{out, false, true}, {x, true}}}},
           launcher);
  EXPECT_THAT(read(device, lengths), ElementsAre(1, 2, 0, 0, 0, 7, 9, 0, 0, 0));
  const int64_t end = x.size();
  EXPECT_THAT(read(device, offsets.first(10)), ElementsAre(0, 8, 40, 40, 40, 0, 7 * 32, end, end, end));
  EXPECT_THAT(read(device, out.slice_rows({0, 3})), testing::Each(1));
  EXPECT_THAT(read(device, out.slice_rows({3, 5})), testing::Each(0));
}

}  // namespace
}  // namespace heddle
