#include "trainer/step/trainer.hpp"

#include "parallel/data/zero3.hpp"

namespace heddle {

namespace {

constexpr Range loss_rows{0, 2};
constexpr Range norm_rows{2, 3};

double labels_in(std::span<const Pair> pairs) {
  int64_t labels = 0;
  for (const Pair& pair : pairs) labels += pair.labels();
  return static_cast<double>(labels);
}

void count_tokens(std::span<const Pair> pairs, const ModelFlops& flops, StepMetrics& metrics) {
  for (const Pair& pair : pairs) {
    metrics.src_tokens += std::ssize(pair.source);
    metrics.tgt_tokens += std::ssize(pair.target);
    metrics.model_flops +=
        flops.of_pair(static_cast<double>(pair.source.size()), static_cast<double>(pair.target.size()));
  }
}

void add_results(const StepStats& stats, double labels, StepMetrics& metrics) {
  metrics.loss = stats.loss / labels;
  metrics.nll = stats.nll / labels;
  metrics.grad_norm = std::sqrt(stats.squared_norm);
  metrics.skipped = !std::isfinite(metrics.grad_norm) || !std::isfinite(metrics.loss);
  metrics.peak_bytes = static_cast<int64_t>(stats.peak_bytes);
}

/// Every id that Embedding::tokens_read will give for these pairs. A batch with more tokens than the
/// vocabulary is not worth the search.
std::vector<bool> tokens_embedded(const GlobalBatch& batch, const RunSettings& settings) {
  const ModelConfig& model = settings.model;
  if (settings.layout.data == 1 || batch.ids->target_tokens() > model.vocabulary) return {};
  std::vector<bool> embedded(model.vocabulary);
  if (model.start_token >= 0) embedded.at(model.start_token) = true;
  for (const Pair& pair : batch.pairs) {
    for (const std::span<const int32_t> ids : {pair.source, pair.input.empty() ? pair.target : pair.input}) {
      for (const int32_t id : ids) {
        if (id >= 0) embedded.at(id) = true;
      }
    }
  }
  return embedded;
}

Replicas::Copies copies_by(Kernels& kernels) {
  using Rows = std::span<const int32_t>;
  return {[&kernels](Tensor from, Tensor to) {
            kernels.run(Convert{from, to});
          },
          [&kernels](Tensor from, Tensor to) {
            kernels.run(Add{from, to});
          },
          [&kernels](Tensor from, Rows rows, Tensor to) {
            kernels.run(GatherRows{from, rows, to});
          },
          [&kernels](Tensor from, Rows rows, Tensor to) {
            kernels.run(ScatterRows{from, rows, to});
          }};
}

std::unique_ptr<DataParallel> data_parallel_for(Parameters& parameters, const Replicas& replicas,
                                                const RunSettings& settings) {
  const FirstChunk first{chunks_of(settings).front().end - 1, settings.pipeline.defers_weight_gradients()};
  if (shards_weights(settings)) return std::make_unique<Zero3>(parameters, replicas, first);
  return std::make_unique<Zero1>(parameters, replicas, first);
}

DistributedOptimizer optimizer_for(std::span<const OwnedSlice> owned, const RunSettings& settings,
                                   const DeviceMesh& mesh, const Engine& engine, Timeline& timeline) {
  const OptimizerSettings& optimizer = settings.train.optimizer;
  std::deque<RankModel> members;
  std::vector<const Parameters*> declared;
  for (int rank = 0; optimizer.needs_whole_matrices() && rank < settings.layout.tensor; ++rank) {
    const MeshCoordinate member{.stage = mesh.pipeline->rank(), .tensor_rank = rank};
    declared.push_back(&members.emplace_back(settings, member).parameters);
  }
  return {make_optimizer(optimizer),
          optimizer,
          {owned, engine.device, declared, mesh.whole_stage.get(), &timeline},
          engine.kernels};
}

}  // namespace

Trainer::Trainer(const World& world, const Backend& backend, const DeviceMesh& mesh,
                 const RunSettings& settings, const Workload& workload, NextBatch next_batch)
    : world_(world),
      mesh_(mesh),
      settings_(settings),
      sizes_(settings, workload),
      model_flops_(settings.model, settings.train),
      block_flops_(block_flops(settings, workload)),
      timeline_(*backend.device),
      kernels_(*backend.kernels, timeline_),
      engine_{*backend.device, kernels_, *mesh.tensor, settings.train.precision},
      model_(settings, settings.layout.coordinates(world.everyone().rank())),
      replicas_{mesh, settings.communication, engine_.device, copies_by(kernels_), timeline_},
      data_parallel_(data_parallel_for(model_.parameters, replicas_, settings)),
      optimizer_(optimizer_for(data_parallel_->owned(), settings, mesh, engine_, timeline_)),
      runner_(engine_, model_.chunks, *mesh.pipeline, *data_parallel_, settings, timeline_,
              sizes_.most_tokens),
      sums_memory_(engine_.device, alignment, {"the loss", split_the_model}),
      sums_(sums_memory_.tensor(norm_rows.end, 1, DType::fp32)),
      next_batch_(std::move(next_batch)) {
  for (ModelChunk& chunk : model_.chunks) chunk.extend_positions(workload.longest, engine_.device);
  for (const int64_t count : {sizes_.usual.count, sizes_.high_count}) {
    runner_.reserve(schedule(settings.pipeline.schedule, count));
  }
}

Trainer::Step Trainer::step(const std::function<ControlFlags()>& poll_flags) {
  rethrow_read_error();
  const double began = host_seconds();
  const Phase phase(&timeline_, {.name = "step", .number = ++progress_.step});
  const auto [batch, own_micro_batches, embedded] = std::exchange(prefetched_, {});
  progress_.cursor = batch.next;
  StepMetrics metrics{.step = progress_.step, .lr = learning_rate(settings_.train.lr, progress_.step)};
  count_tokens(batch.pairs, model_flops_, metrics);
  const double labels = settings_.train.copies() * labels_in(batch.pairs);
  const Random dropout = Random(settings_.train.seed).at("dropout").at(progress_.step);
  const LossOptions loss{static_cast<float>(settings_.train.label_smoothing), static_cast<float>(1 / labels),
                         static_cast<float>(settings_.train.r_drop)};

  data_parallel_->zero_gradients();
  run_pipeline(own_micro_batches, dropout, loss);  // forward and backward
  prefetch_batch();                                // while a GPU is still busy, and gradients are in transit
  data_parallel_->finish_reducing();
  optimizer_.add_squared_norm(sums_.slice_rows(norm_rows));
  const StepStats stats = reduce_stats(began, poll_flags);
  add_results(stats, labels, metrics);
  data_parallel_->expect_tokens(prefetched_.embedded);
  if (!metrics.skipped) update_weights(metrics);

  metrics.seconds = host_seconds() - began;
  metrics.spent = time_spent(stats.waits, metrics.seconds);
  stopping_ = stats.flags.stop > 0;
  return {metrics, stats.flags};
}

void Trainer::run_pipeline(std::span<const Batch> batches, std::optional<Random> dropout_stream,
                           LossOptions options) {
  engine_.device.zero(sums_);
  runner_.run(schedule(dropout_stream ? settings_.pipeline.schedule : ScheduleKind::forward_only,
                       std::ssize(batches)),
              {batches, dropout_stream, options, sums_.slice_rows(loss_rows)});
}

const Schedule& Trainer::schedule(ScheduleKind kind, int64_t micro_batches) {
  const auto [entry, fresh] = schedules_.try_emplace({kind, micro_batches});
  if (fresh) {
    entry->second = schedules_of(settings_, block_flops_, kind, micro_batches)[mesh_.pipeline->rank()];
  }
  return entry->second;
}

void Trainer::prefetch_batch() try {
  const Phase phase(&timeline_, {"next batch", Activity::input});
  const GlobalBatch& batch = prefetched_.batch = next_batch_();
  prefetched_.own = micro_batches(batch.pairs, settings_, mesh_.data->rank(), settings_.train.copies());
  prefetched_.embedded = tokens_embedded(batch, settings_);
} catch (const Error&) {
  read_error_ = std::current_exception();
}

void Trainer::rethrow_read_error() {
  if (!stopping_) return;
  synchronize();
  world_.together([&] {
    if (read_error_) std::rethrow_exception(read_error_);
  });
}

/// The one place in a step where the host waits for the device.
StepStats Trainer::reduce_stats(double began, const std::function<ControlFlags()>& poll_flags) {
  const std::vector<float> sums = read(engine_.device, sums_);
  // Every member of a tensor group has all of its tokens' losses.
  const bool counts_loss = mesh_.tensor->rank() == 0;
  ControlFlags flags = poll_flags();
  if (read_error_) flags.stop = 1;
  const StepStats own{.loss = counts_loss ? sums[0] : 0,
                      .nll = counts_loss ? sums[1] : 0,
                      .squared_norm = sums[2],
                      .flags = flags,
                      .peak_bytes = static_cast<double>(engine_.device.peak_bytes()),
                      .seconds = host_seconds() - began,
                      .waits = timeline_.take_waits()};
  const Phase phase(&timeline_, {"reduce statistics"});
  return over_all_ranks(own, world_.everyone(), settings_.layout);
}

void Trainer::update_weights(const StepMetrics& metrics) {
  const Phase phase(&timeline_, {"update"});
  optimizer_.update(++progress_.updates, metrics.lr, metrics.grad_norm);
  if (optimizer_.has_ema()) optimizer_.update_ema(++progress_.ema_updates);
  data_parallel_->publish_weights();
}

void Trainer::start_afresh(const ShardSource& weights) {
  world_.together([&] {
    optimizer_.load_weights(weights ? weights : model_.parameters.initial_values(settings_.train.seed));
  });
  prepare_first_step();
}

void Trainer::resume(const ShardSource& checkpoint, Progress progress) {
  world_.together([&] { optimizer_.load_state(checkpoint, progress.ema_updates > 0); });
  progress_ = std::move(progress);
  if (!optimizer_.has_ema()) progress_.ema_updates = 0;
  prepare_first_step();
}

void Trainer::prepare_first_step() {
  prefetch_batch();
  world_.together([&] {
    if (read_error_) std::rethrow_exception(read_error_);
  });
  data_parallel_->expect_tokens(prefetched_.embedded);
  data_parallel_->publish_weights();
  synchronize();
}

void Trainer::synchronize() {
  data_parallel_->synchronize();
  read(engine_.device, sums_);
  timeline_.take_waits();  // They count for no step.
}

void Trainer::with_model_weights(const std::function<void()>& work) {
  const auto swap = [&] {
    if (!optimizer_.has_ema()) return;
    optimizer_.swap_with_ema();
    data_parallel_->publish_weights();
    synchronize();
  };
  swap();
  work();
  swap();
}

double Trainer::validate(const Corpus& corpus) {
  const Phase phase(&timeline_, {"validation"});
  std::vector<Pair> pairs(corpus.size());
  for (int64_t i = 0; i < corpus.size(); ++i) pairs[i] = corpus[i];
  // Micro-batches larger than training's would raise the peak of a host's memory.
  const int64_t most_tokens = std::max(sizes_.coarse.source_tokens, sizes_.coarse.target_tokens);
  run_pipeline(micro_batches(pairs, settings_, mesh_.data->rank(), 1, most_tokens), std::nullopt, {});
  return reduce_stats(0, [] { return ControlFlags(); }).nll / labels_in(pairs);
}

}  // namespace heddle
