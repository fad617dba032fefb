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
  void run(const KernelCall& call) override {
    std::visit([this](const auto& op) { count_call(op); }, call);
  }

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
  void count_call(const Gemm& op) {
    count({op.a, op.b, op.out, op.accumulate ? op.out : Tensor()});
    work.flops +=
        2 * static_cast<double>(op.out.size()) * static_cast<double>(op.transpose_a ? op.a.rows : op.a.cols);
  }
  void count_call(const BatchedGemm& op) {
    count({op.a, op.b, op.out, op.addend});
    const int64_t depth = op.transpose_a ? op.a.rows / op.count : op.a.cols;
    work.flops += 2 * static_cast<double>(op.out.size()) * static_cast<double>(depth);
  }
  void count_call(const Embed& op) { count({op.out, op.out}); }
  void count_call(const EmbedGradient& op) { count({op.d_out, op.d_out, op.d_out}); }
  void count_call(const AddNorm& op) {
    count({op.x, op.branch, op.branch ? op.norm.input : Tensor(), op.out});
  }
  void count_call(const AddNormGradient& op) { count({op.d_out, op.norm.input, op.d_branch, op.d_x}); }
  /// Every span counts as the longest. Under a causal mask the mean query sees about half of its keys.
  void count_call(const Attention& op) {
    count({op.queries, op.keys, op.values, op.out});
    const double masked = op.mask.causal ? (op.mask.most_queries - 1) / 2.0 : 0;
    const double flops =
        2 * static_cast<double>(op.queries.size() + op.out.size()) * (op.mask.most_keys - masked);
    work.flops += flops;
    work.attention_flops += flops;
  }
  /// Attention's backward has two matrix multiplications for each of the forward's.
  template <class Forward>
  void count_backward(const Forward& forward) {
    count_call(forward);
    count_call(forward);
    work.kernels -= 1;
  }
  void count_call(const AttentionGradient& op) { count_backward(op.forward); }
  void count_call(const AdditiveAttentionGradient& op) { count_backward(op.forward); }
  /// It multiplies once for each time step, and so does its backward.
  void count_call(const Lstm& op) {
    count({op.weight, op.gates, op.gates, op.previous, op.cells, op.out});
    work.flops += 2 * static_cast<double>(op.out.rows) * static_cast<double>(op.weight.size());
  }
  void count_call(const LstmGradient& op) { count_call(op.forward); }
  /// It has as many multiplications as one head of that width.
  void count_call(const AdditiveAttention& op) {
    count_call(Attention{.queries = op.queries,
                         .keys = op.keys,
                         .values = op.values,
                         .mask = {.most_keys = op.most_keys},
                         .out = op.out});
  }
  void count_call(const Rotate& op) { count({op.x, op.x}); }
  void count_call(const Activate& op) { count({op.x, op.out}); }
  void count_call(const Multiply& op) { count({op.a, op.b, op.out}); }
  void count_call(const ApplyDropout& op) { count({op.x, op.out}); }
  void count_call(const ColumnSums& op) { count({op.x, op.input, op.input}); }
  void count_call(const SummarizeLogits& op) { count({op.logits, op.logits}); }
  void count_call(const CrossEntropy& op) {
    if (!op.summaries) count_call(op.local);
    count({op.local.logits, op.local.logits});
  }
  void count_call(const TopLogits& op) { count({op.logits}); }
  void count_call(const Sample& op) { count({op.probabilities, op.weights}); }
  void count_call(const Convert& op) { count({op.from, op.to}); }
  void count_call(const Add& op) { count({op.from, op.to, op.to}); }
  void count_call(const GatherRows& op) { count({op.to, op.to}); }
  void count_call(const ScatterRows& op) { count({op.from, op.from}); }
  void count_call(const SquaredNorm& /*op*/) { count({}); }
  void count_call(const Adam& /*op*/) { count({}); }
  void count_call(const NesterovMomentum& /*op*/) { count({}); }
  void count_call(const Normalize& op) { count({op.x, op.x, op.out}); }
  void count_call(const Sgd& /*op*/) { count({}); }
  void count_call(const UpdateEma& /*op*/) { count({}); }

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
