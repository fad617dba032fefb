#include "model/core/dry_run.hpp"

#include <utility>

namespace heddle {

/// A device, its kernels and a tensor group in one, which count what they are asked to do.
class DryRun::Counter final : public Device, public Kernels, public Group {
 public:
  explicit Counter(const EngineShape& shape) : shape_(shape) {}

  std::string name() const override { return "a dry run"; }
  Buffer allocate(int64_t /*bytes*/, Purpose /*purpose*/) override { return {}; }
  void upload(std::span<const std::byte> /*from*/, std::byte* /*to*/) override { count({}); }
  void download(const std::byte* /*from*/, std::span<std::byte> /*to*/) override { count({}); }
  void copy(Tensor from, Tensor to) override { count({from, to}); }
  void zero(Tensor tensor) override { count({tensor}); }
  int64_t capacity() const override { return 0; }
  int64_t peak_bytes() const override { return 0; }
  void mark() override {}
  std::vector<double> take_marks() override { return {}; }

  DeviceTraits traits() const override { return shape_.traits; }
  void run(const Gemm& op) override {
    count({op.a, op.b, op.out, op.accumulate ? op.out : Tensor()});
    work.flops +=
        2 * static_cast<double>(op.out.size()) * static_cast<double>(op.transpose_a ? op.a.rows : op.a.cols);
  }
  void run(const BatchedGemm& op) override {
    count({op.a, op.b, op.out, op.addend});
    const int64_t depth = op.transpose_a ? op.a.rows / op.count : op.a.cols;
    work.flops += 2 * static_cast<double>(op.out.size()) * static_cast<double>(depth);
  }
  void run(const Embed& op) override { count({op.out, op.out}); }
  void run(const EmbedGradient& op) override { count({op.d_out, op.d_out, op.d_out}); }
  void run(const AddNorm& op) override { count({op.x, op.branch, op.norm.normalized, op.out}); }
  void run(const AddNormGradient& op) override { count({op.d_out, op.norm.normalized, op.d_branch, op.d_x}); }
  /// Every span counts as the longest. Under a causal mask the mean query sees about half of its keys.
  void run(const Attention& op) override {
    count({op.queries, op.keys, op.values, op.out});
    const double masked = op.mask.causal ? (op.mask.most_queries - 1) / 2.0 : 0;
    const double flops =
        2 * static_cast<double>(op.queries.size() + op.out.size()) * (op.mask.most_keys - masked);
    work.flops += flops;
    work.attention_flops += flops;
  }
  /// It has two matrix multiplications for each of the forward's.
  void run(const AttentionGradient& op) override {
    run(op.forward);
    run(op.forward);
    work.kernels -= 1;
  }
  void run(const Rotate& op) override { count({op.x, op.x}); }
  void run(const Activate& op) override { count({op.x, op.out}); }
  void run(const Multiply& op) override { count({op.a, op.b, op.out}); }
  void run(const ApplyDropout& op) override { count({op.x, op.out}); }
  void run(const ColumnSums& op) override { count({op.x, op.input, op.input}); }
  void run(const SummarizeLogits& op) override { count({op.logits, op.logits}); }
  void run(const CrossEntropy& op) override { count({op.local.logits, op.local.logits}); }
  void run(const TopLogits& op) override { count({op.logits}); }
  void run(const Convert& op) override { count({op.from, op.to}); }
  void run(const ScatterRows& op) override { count({op.from, op.from}); }
  void run(const SquaredNorm& /*op*/) override { count({}); }
  void run(const Adam& /*op*/) override { count({}); }
  void run(const NesterovMomentum& /*op*/) override { count({}); }
  void run(const Normalize& op) override { count({op.x, op.x, op.out}); }
  void run(const Sgd& /*op*/) override { count({}); }
  void run(const UpdateEma& /*op*/) override { count({}); }

  int rank() const override { return shape_.tensor_rank; }
  int size() const override { return shape_.tensor_size; }
  Pending all_gather(std::span<const SplitTensor> tensors) override {
    for (const SplitTensor& tensor : tensors) send(tensor.whole.bytes() - tensor.own.bytes());
    return {};
  }
  Pending reduce_scatter(std::span<const SplitTensor> tensors) override { return all_gather(tensors); }
  Pending all_reduce(Tensor tensor) override {
    send(2 * (tensor.bytes() - tensor.bytes() / size()));
    return {};
  }
  Pending send_receive(std::span<const Transfer> transfers) override {
    for (const Transfer& transfer : transfers) {
      if (transfer.direction == Transfer::Direction::send) send(transfer.tensor.bytes());
    }
    return {};
  }

  Work work;

 private:
  void count(std::initializer_list<Tensor> touched) {
    work.kernels += 1;
    for (const Tensor& tensor : touched) work.bytes += static_cast<double>(tensor.bytes());
  }

  void send(int64_t bytes) {
    work.messages += 1;
    work.sent_bytes += static_cast<double>(bytes);
  }

  EngineShape shape_;
};

DryRun::DryRun(const EngineShape& shape) : counter_(std::make_unique<Counter>(shape)), type_(shape.type) {}

DryRun::~DryRun() = default;

LayerContext DryRun::context(const Batch& batch, bool training, bool recompute, KvCache* cache) {
  const Engine engine{*counter_, *counter_, *counter_, type_};
  return {engine,
          kept_,
          scratch_,
          batch,
          {.dropout_stream = training ? std::optional(Random()) : std::nullopt,
           .cache = cache,
           .recompute = recompute ? &layer_ : nullptr}};
}

Kernels& DryRun::kernels() { return *counter_; }

Work DryRun::take_work() { return std::exchange(counter_->work, {}); }

}  // namespace heddle
