#include "trainer/step/trainer.hpp"

#include "trainer/step/micro_batches.hpp"

namespace heddle {

namespace {

constexpr Range loss_rows{0, 2};
constexpr Range norm_rows{2, 3};

const Parameters& allocated(Parameters& parameters, Device& device, int replicas) {
  parameters.allocate_values(device, replicas);
  parameters.allocate_gradients(device, replicas);
  return parameters;
}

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

}  // namespace

Trainer::Trainer(const World& world, const Backend& backend, const DeviceMesh& mesh,
                 const RunSettings& settings, const Workload& workload, NextBatch next_draw)
    : world_(world),
      mesh_(mesh),
      settings_(settings),
      workload_(workload),
      model_flops_(settings.model),
      block_flops_(block_flops(settings, workload)),
      engine_{*backend.device, *backend.kernels, *mesh.tensor, settings.train.precision},
      timeline_(engine_.device),
      model_(settings, settings.layout.place(world.everyone().rank())),
      optimizer_(engine_, mesh, allocated(model_.parameters, engine_.device, mesh.data->size()),
                 settings.train.adam),
      replicas_(engine_, mesh, model_.parameters, settings, timeline_),
      runner_(engine_, model_.chunks, *mesh.pipeline, replicas_, settings, timeline_,
              MicroBatchSizes(settings, workload).most_tokens),
      sums_memory_(engine_.device, alignment, {"the loss", split_the_model}),
      sums_(sums_memory_.tensor(norm_rows.end, 1, DType::fp32)),
      next_draw_(std::move(next_draw)) {
  for (ModelChunk& chunk : model_.chunks) chunk.extend_positions(workload.longest, engine_.device);
  const MicroBatchSizes sizes(settings, workload);
  for (const int64_t count : {sizes.usual.count, sizes.high_count}) {
    runner_.reserve(schedule(settings.pipeline.schedule, count));
  }
}

void Trainer::start_afresh(const ShardSource& weights) {
  world_.together([&] {
    optimizer_.load_weights(weights ? weights : model_.parameters.initial_values(settings_.train.seed));
  });
  begin();
}

void Trainer::resume(const ShardSource& checkpoint, Progress progress) {
  world_.together([&] { optimizer_.load_state(checkpoint, progress.averaged > 0); });
  progress_ = std::move(progress);
  if (!optimizer_.averages()) progress_.averaged = 0;
  begin();
}

void Trainer::begin() {
  world_.together([&] { draw_upcoming(); });
  replicas_.start_sharing();
  settle();
}

Trainer::Step Trainer::step(const std::function<Votes()>& vote) {
  check_next_batch();
  const double began = host_seconds();
  const TrainSettings& train = settings_.train;
  const Phase phase(&timeline_, {.name = "step", .number = ++progress_.step});
  const auto [draw, batches] = std::move(upcoming_);
  progress_.cursor = draw.next;
  StepMetrics metrics{.step = progress_.step, .lr = learning_rate(train, progress_.step)};
  count_tokens(draw.pairs, model_flops_, metrics);
  const double labels = labels_in(draw.pairs);

  if (!settings_.traffic.overlap) replicas_.await_weights();
  engine_.device.zero(model_.parameters.gradients());
  run(batches, Random(train.seed).at("dropout").at(metrics.step),
      {static_cast<float>(train.label_smoothing), static_cast<float>(1 / labels)});
  // A GPU is still busy now, and gradients are on their way.
  try {
    draw_upcoming();
  } catch (const Error&) {
    unreadable_ = std::current_exception();
  }
  replicas_.finish_summing();
  optimizer_.add_squared_norm(sums_.slice_rows(norm_rows));

  const StepStats all = tally(began, vote);
  metrics.loss = all.loss / labels;
  metrics.nll = all.nll / labels;
  metrics.grad_norm = std::sqrt(all.squared_norm);
  metrics.skipped = !std::isfinite(metrics.grad_norm) || !std::isfinite(metrics.loss);

  if (!metrics.skipped) {
    const Phase updating(&timeline_, {"update"});
    const bool clips = train.clip_norm > 0 && metrics.grad_norm > train.clip_norm;
    if (optimizer_.averages()) ++progress_.averaged;
    optimizer_.update(++progress_.updates, progress_.averaged, metrics.lr,
                      clips ? train.clip_norm / metrics.grad_norm : 1);
    replicas_.start_sharing();
  }
  metrics.seconds = host_seconds() - began;
  metrics.spent = time_spent(all.waits, metrics.seconds);
  metrics.peak_bytes = static_cast<int64_t>(all.peak_bytes);
  stopping_ = all.votes.stop > 0;
  return {metrics, all.votes};
}

void Trainer::check_next_batch() {
  if (!stopping_) return;
  settle();
  world_.together([&] {
    if (unreadable_) std::rethrow_exception(unreadable_);
  });
}

/// What it waits for is part of no step.
void Trainer::settle() {
  replicas_.await_weights();
  read(engine_.device, sums_);
  timeline_.take_waits();
}

void Trainer::with_model_weights(const std::function<void()>& work) {
  const auto swap = [&] {
    if (!optimizer_.averages()) return;
    optimizer_.swap_with_average();
    replicas_.start_sharing();
    settle();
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
  const MicroBatchSizes::Cut like = MicroBatchSizes(settings_, workload_).coarse;
  run(micro_batches(pairs, settings_, mesh_.data->rank(), std::max(like.source_tokens, like.target_tokens)),
      std::nullopt, {});
  return tally(0, [] { return Votes(); }).nll / labels_in(pairs);
}

void Trainer::draw_upcoming() {
  const Phase phase(&timeline_, {"next batch", Activity::input});
  upcoming_.draw = next_draw_();
  upcoming_.batches = micro_batches(upcoming_.draw.pairs, settings_, mesh_.data->rank());
}

const Schedule& Trainer::schedule(ScheduleKind kind, int64_t micro_batches) {
  const auto [entry, fresh] = schedules_.try_emplace({kind, micro_batches});
  if (fresh) {
    entry->second = schedules_of(settings_, block_flops_, kind, micro_batches)[mesh_.pipeline->rank()];
  }
  return entry->second;
}

void Trainer::run(std::span<const Batch> batches, std::optional<Random> noise, LossOptions objective) {
  engine_.device.zero(sums_);
  runner_.run(schedule(noise ? settings_.pipeline.schedule : ScheduleKind::forward_only, std::ssize(batches)),
              {batches, noise, objective, sums_.slice_rows(loss_rows)});
}

/// The one place in a step where the host waits for the device.
StepStats Trainer::tally(double began, const std::function<Votes()>& vote) {
  const std::vector<float> sums = read(engine_.device, sums_);
  // Every member of a tensor group has all of its tokens' losses.
  const bool counts_loss = mesh_.tensor->rank() == 0;
  Votes votes = vote();
  if (unreadable_) votes.stop = 1;
  const StepStats own{.loss = counts_loss ? sums[0] : 0,
                      .nll = counts_loss ? sums[1] : 0,
                      .squared_norm = sums[2],
                      .votes = votes,
                      .peak_bytes = static_cast<double>(engine_.device.peak_bytes()),
                      .seconds = host_seconds() - began,
                      .waits = timeline_.take_waits()};
  const Phase phase(&timeline_, {"meet all ranks"});
  return over_all_ranks(own, world_.everyone(), settings_.layout);
}

}  // namespace heddle
