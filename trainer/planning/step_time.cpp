#include "trainer/planning/step_time.hpp"

#include "parallel/data/bucket.hpp"
#include "parallel/pipeline/simulator.hpp"
#include "trainer/planning/memory.hpp"
#include "trainer/step/micro_batch_state.hpp"
#include "trainer/step/micro_batches.hpp"
#include "trainer/step/rank_model.hpp"

namespace heddle {

namespace {

/// A CPU rank copies what it sends and receives itself, a few times over, however well the wait is hidden.
constexpr double copies_of_a_message = 4;

/// Beside its work, each rank fetches its share of a batch's pairs from memory or from files that the host
/// has cached. Then one of its threads puts all the pairs in their order.
constexpr double seconds_to_place_a_pair = 0.7e-6;
constexpr double seconds_to_fetch_a_pair = 2.8e-6;

/// What a block sends to the other replicas.
struct BlockTraffic {
  double gradients = 0;
  double weights = 0;

  void operator+=(BlockTraffic more) { *this = {gradients + more.gradients, weights + more.weights}; }
};

struct StageWork {
  ChunkCost seconds{};  ///< for a micro-batch, over all its chunks
  std::map<int64_t, BlockTraffic> blocks;
  double tied_embedding_bytes = 0;  ///< to the other end of the pipeline
  double update_seconds = 0;
  Traffic traffic;
};

class Forecaster {
 public:
  Forecaster(const RunSettings& settings, const Workload& workload, const Cluster& cluster)
      : settings_(settings),
        layout_(settings.layout),
        cluster_(cluster),
        usual_(MicroBatchSizes(settings, workload).usual),
        batch_(usual_.batch(layout_.tensor)),
        block_flops_(block_flops(settings, workload)),
        chunks_(chunks_of(settings).size()) {
    for (int stage = 0; stage < layout_.pipeline; ++stage) stages_.push_back(stage_work(stage));
  }

  TimeForecast forecast() const {
    const std::vector<double> ends = pipeline_ends();
    const auto count = static_cast<double>(usual_.count);
    const bool deferred = settings_.pipeline.defers_weight_gradients();
    TimeForecast result{0, 1};
    double late_start = 0;
    double begins = 0;
    double update = 0;
    for (int i = 0; i < layout_.pipeline; ++i) {
      const StageWork& stage = stages_[i];
      const double for_weights = exposed(stage, &BlockTraffic::weights, &ChunkCost::forward);
      const double for_gradients =
          exposed(stage, &BlockTraffic::gradients, deferred ? &ChunkCost::weights : &ChunkCost::backward);
      late_start = std::max(late_start, for_weights - (settings_.communication.overlap ? begins : 0));
      begins += chunks_[i].forward;
      result.working_seconds = std::max(result.working_seconds, ends[i] + for_gradients + copying(stage));
      update = std::max(update, stage.update_seconds);
      result.bubble -= count * stage.seconds.total() / std::ranges::max(ends) / layout_.pipeline;
      result.traffic = {std::max(result.traffic.tensor, stage.traffic.tensor),
                        std::max(result.traffic.pipeline, stage.traffic.pipeline),
                        std::max(result.traffic.data, stage.traffic.data)};
    }
    if (layout_.pipeline > 1)
      result.working_seconds +=
          link_between(0, layout_.pipeline - 1).seconds(stages_[0].tied_embedding_bytes, 2);
    result.working_seconds +=
        late_start + update + link_over(layout_.ranks()).latency * std::log2(layout_.ranks());
    result.working_seconds += exchanging_pairs();
    result.bubble = std::max(0.0, result.bubble);
    return result;
  }

 private:
  /// For groups that each spread over so many ranks in a row, with their members `apart`.
  Link link_over(int ranks, int apart = 1) const {
    const int per_host = cluster_.hardware.ranks_per_host;
    if (per_host % ranks == 0 || layout_.ranks() <= per_host) return cluster_.within_host;
    // NCCL's ring and two levels of MPI both leave a host once, and so have the network's share of all the
    // members there.
    const int neighbours = std::max(1, std::min(ranks, per_host) / apart);
    const auto [latency, share] = cluster_.between_hosts;
    return {latency, std::min(neighbours * share, std::max(share, cluster_.within_host.bytes_per_second))};
  }

  const Link& link_between(int stage, int other) const {
    const auto host = [&](int rank) { return rank / cluster_.hardware.ranks_per_host; };
    const auto [low, high] = std::minmax(stage, other);
    const bool same = host(layout_.rank({.stage = low})) == host(layout_.rank({.stage = high + 1}) - 1);
    return same ? cluster_.within_host : cluster_.between_hosts;
  }

  /// A tensor group synchronises in every sub-layer, and so waits there for its slowest rank. A message
  /// overlaps with about one rank's share of the computation, and ranks of one CPU host copy it themselves.
  double seconds_of(const Work& work) const {
    const double computing = cluster_.throughput.seconds(work);
    const Link link = link_over(layout_.tensor);
    const bool copied =
        cluster_.hardware.device == DeviceKind::cpu && layout_.tensor <= cluster_.hardware.ranks_per_host;
    const double hidden = settings_.communication.overlap && !copied
                              ? std::min(link.seconds(work.sent_bytes, 0), computing) / layout_.tensor
                              : 0;
    return computing * (1 + cluster_.throughput.jitter * std::log2(layout_.tensor)) +
           link.seconds(work.sent_bytes, work.messages * std::log2(layout_.tensor)) - hidden;
  }

  /// Under ZeRO-3, each micro-batch gathers a chunk's matrices twice, and reduces their gradients.
  ChunkCost with_sharded_weights(ChunkCost cost, const Parameters& parameters, Range blocks,
                                 Traffic& traffic) const {
    std::map<int64_t, BlockTraffic> layers;
    for (const Parameter& parameter : parameters.all()) {
      if (parameter.sharded && blocks.contains(parameter.block))
        layers[parameter.block] += traffic_of(parameter);
    }
    double gathering = 0;
    double reducing = 0;
    for (const auto& [block, sent] : layers) {
      gathering += data_parallel_seconds(sent.weights);
      reducing += data_parallel_seconds(sent.gradients);
      traffic.data += static_cast<double>(usual_.count) * (2 * sent.weights + sent.gradients);
    }
    // One layer's message has nothing to overlap with.
    const auto beside = [&](double computing, double sending) {
      const double hidden = settings_.communication.overlap && !layers.empty()
                                ? std::min(computing, sending) * (1 - 1 / static_cast<double>(layers.size()))
                                : 0;
      return computing + sending - hidden;
    };
    const bool deferred = settings_.pipeline.defers_weight_gradients();
    return {beside(cost.forward, gathering), beside(cost.backward, gathering + (deferred ? 0 : reducing)),
            beside(cost.weights, deferred ? reducing : 0)};
  }

  BlockTraffic traffic_of(const Parameter& parameter) const {
    const double others = static_cast<double>(parameter.value.size()) * (1 - 1.0 / layout_.data);
    return {parameter.frozen ? 0 : others * gradient_bytes(parameter),
            others * static_cast<double>(size_of(parameter.type))};
  }

  double gradient_bytes(const Parameter& parameter) const {
    return reduces_in_bf16(parameter, layout_, settings_.communication) ? 2 : 4;
  }

  double data_parallel_seconds(double bytes) const {
    return link_over(layout_.tensor * layout_.data, layout_.tensor).seconds(bytes, std::log2(layout_.data));
  }

  StageWork stage_work(int number) {
    const RankModel part(settings_, {.stage = number, .tensor_rank = layout_.tensor - 1});
    const auto count = static_cast<double>(usual_.count);
    StageWork stage;
    for (const ModelChunk& chunk : part.chunks) {
      const ChunkProfile one =
          dry_run_training(chunk, largest_shard(settings_, cluster_.hardware), settings_, batch_);
      // The first chunk receives no states, so its p2p buffer holds just their gradients.
      if (chunk.first()) states_bytes_ = static_cast<double>(one.p2p_bytes);
      const ChunkCost cost{seconds_of(one.forward), seconds_of(one.backward), seconds_of(one.weights)};
      stage.seconds += chunks_[number] =
          with_sharded_weights(cost, part.parameters, chunk.blocks(), stage.traffic);
      stage.traffic.tensor += count * (one.forward.sent_bytes + one.backward.sent_bytes);
      stage.traffic.pipeline += count * states_bytes_ * ((chunk.first() ? 0 : 1) + (chunk.last() ? 0 : 1));
      number += layout_.pipeline;
    }
    for (const Parameter& parameter : part.parameters.all()) {
      if (!parameter.frozen) add(parameter, stage);
    }
    const Work update = make_optimizer(settings_.train.optimizer)->overhead(part.parameters, layout_).work;
    stage.update_seconds +=
        cluster_.throughput.seconds(update) +
        link_over(layout_.tensor * layout_.data).seconds(update.sent_bytes, update.messages);
    stage.traffic.data += update.sent_bytes;
    return stage;
  }

  void add(const Parameter& parameter, StageWork& stage) const {
    const auto all = static_cast<double>(parameter.value.size());
    const double own = all / layout_.data;
    if (!parameter.sharded) {
      const BlockTraffic sent = traffic_of(parameter);
      // EmbeddingBucket sends the matrix with the last block, unless a batch has many of its rows.
      const bool overlaps = parameter.embeds_tokens && layout_.pipeline == 1 &&
                            settings_.train.batch_tokens <= settings_.model.vocabulary;
      stage.blocks[overlaps ? block_count(settings_.model) - 1 : parameter.block] += sent;
      stage.traffic.data += sent.gradients + sent.weights;
    }
    if (parameter.replication == Replication::tied_embeddings && layout_.pipeline > 1) {
      stage.traffic.pipeline += stage.tied_embedding_bytes = own * gradient_bytes(parameter);
    }
    // All gradients are zeroed. Own ones are read for the norm and the update, which reads and writes the
    // state.
    const auto state = static_cast<double>(values_per_weight(parameter, settings_.train.optimizer));
    stage.update_seconds +=
        sizeof(float) * (all + own * (2 + 2 * state)) / cluster_.throughput.streamed_bytes_per_second;
  }

  /// Once the pipeline is full, each further micro-batch adds the slowest stage's time.
  std::vector<double> pipeline_ends() const {
    using enum Action::Kind;
    const int64_t simulated = std::min(usual_.count, steady_count(layout_));
    std::vector<double> ends = simulate(
        schedules_of(settings_, block_flops_, settings_.pipeline.schedule, simulated),
        settings_.communication.overlap ? Transfers::overlapped : Transfers::blocking, [&](Action action) {
          const ChunkCost& cost = chunks_[action.chunk];
          if (action.kind == forward) return cost.forward;
          if (action.computes()) return action.kind == backward ? cost.backward : cost.weights;
          return link_between(action.chunk % layout_.pipeline, action.peer() % layout_.pipeline)
              .seconds(states_bytes_);
        });
    double slowest = 0;
    for (int i = 0; i < layout_.pipeline; ++i) {
      const double sending = link_between(i, std::min(i + 1, layout_.pipeline - 1)).seconds(states_bytes_);
      slowest = std::max({slowest, stages_[i].seconds.total(),
                          layout_.pipeline > 1 ? sending * settings_.pipeline.chunks : 0});
    }
    for (double& end : ends) end += static_cast<double>(usual_.count - simulated) * slowest;
    return ends;
  }

  /// The part of the communication with other replicas that does not overlap with a `phase` of computation. A
  /// block's weights are needed once the blocks before it have run. In the backward, its gradients are ready
  /// as long before the end.
  double exposed(const StageWork& stage, double BlockTraffic::*bytes, double ChunkCost::*phase) const {
    double flops = 1;
    for (const auto& [block, traffic] : stage.blocks) flops += block_flops_[block].*phase;
    double wait = 0;
    double longest = 0;
    for (const auto& [block, traffic] : stage.blocks) {
      wait += data_parallel_seconds(traffic.*bytes);
      longest = std::max(longest, wait);
      if (settings_.communication.overlap) wait -= stage.seconds.*phase * block_flops_[block].*phase / flops;
    }
    return longest;
  }

  /// Each pair is read by one rank, and all-gathered: a source's and a target's tokens, of four bytes each.
  double exchanging_pairs() const {
    const double bytes =
        8.0 * static_cast<double>(settings_.train.batch_tokens) * (1 - 1.0 / layout_.ranks());
    return link_over(layout_.ranks()).seconds(bytes, std::log2(layout_.ranks()));
  }

  double copying(const StageWork& stage) const {
    if (cluster_.hardware.device != DeviceKind::cpu || !settings_.communication.overlap) return 0;
    return copies_of_a_message * stage.traffic.data / cluster_.throughput.streamed_bytes_per_second;
  }

  const RunSettings& settings_;
  const Layout& layout_;
  const Cluster& cluster_;
  MicroBatchSizes::Cut usual_;
  Batch batch_;
  std::vector<ChunkCost> block_flops_;
  double states_bytes_ = 0;        ///< that cross a cut for each micro-batch
  std::vector<ChunkCost> chunks_;  ///< in seconds
  std::vector<StageWork> stages_;
};

}  // namespace

TimeForecast forecast_time(const RunSettings& settings, const Workload& workload, const Cluster& cluster) {
  TimeForecast forecast = Forecaster(settings, workload, cluster).forecast();
  const double pairs = static_cast<double>(std::min(settings.train.batch_tokens, workload.epoch_tokens)) /
                       workload.target_tokens;
  forecast.reading_seconds = pairs * (seconds_to_place_a_pair +
                                      seconds_to_fetch_a_pair / workload.readers / settings.layout.ranks());
  return forecast;
}

}  // namespace heddle
