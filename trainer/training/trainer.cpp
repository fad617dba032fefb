#include "trainer/training/trainer.hpp"

#include <chrono>

#include "parallel/pipeline/cuts.hpp"
#include "trainer/training/micro_batches.hpp"

namespace heddle {

namespace {

constexpr Range loss_rows{0, 2};
constexpr Range norm_rows{2, 3};

const Parameters& allocated(Parameters& parameters, Device& device, int replicas) {
  parameters.allocate_values(device, replicas);
  parameters.allocate_gradients(device, replicas);
  return parameters;
}

int64_t longest_sentence(const Corpus& training, const Corpus& validation) {
  return std::max({training.longest_source(), training.longest_target(), validation.longest_source(),
                   validation.longest_target()});
}

/// A bound far above the batch's size would only reserve memory. Twice leaves room for sources that are
/// longer.
int64_t micro_batch_bound(const TrainSettings& train) {
  return std::min(train.micro_batch_tokens, 2 * train.batch_tokens);
}

int64_t slots_needed(const Group& pipeline) {
  const int64_t many = 2 * int64_t{pipeline.size()};
  return std::max(most_in_flight(one_forward_one_backward(pipeline.size(), pipeline.rank(), many)),
                  most_in_flight(forward_only(pipeline.size(), pipeline.rank(), many)));
}

}  // namespace

std::vector<Range> stage_cuts(const RunSettings& settings, const Corpus& training) {
  const double source_share =
      static_cast<double>(training.source_tokens()) / static_cast<double>(training.target_tokens());
  return cut_by_cost(block_costs(settings.model, source_share), settings.layout.pipeline);
}

Trainer::Trainer(const World& world, const Backend& backend, const Grid& grid, const RunSettings& settings,
                 const Corpus& training, const Corpus& validation)
    : world_(world),
      grid_(grid),
      settings_(settings),
      training_(training),
      validation_(validation),
      engine_{*backend.device, *backend.kernels, *grid.tensor, settings.train.precision},
      parameters_(grid.tensor->size(), grid.tensor->rank(), engine_.type),
      stage_(parameters_, settings.model, stage_cuts(settings, training)[grid.pipeline->rank()]),
      optimizer_(engine_, grid, allocated(parameters_, engine_.device, grid.data->size()),
                 settings.train.adam),
      runner_(engine_, stage_, *grid.pipeline,
              std::max(micro_batch_bound(settings.train), longest_sentence(training, validation)),
              slots_needed(*grid.pipeline)),
      sums_memory_(engine_.device, alignment, {"the loss", split_the_model}),
      sums_(sums_memory_.tensor(norm_rows.end, 1, DType::fp32)) {
  stage_.cover(longest_sentence(training, validation), engine_.device);
}

void Trainer::start_afresh() {
  optimizer_.load_weights(parameters_.initial_values(settings_.train.seed));
  optimizer_.share_weights();
  upcoming_ = draw_upcoming();
}

void Trainer::resume(const ShardSource& checkpoint, Progress progress) {
  world_.together([&] {
    optimizer_.load_weights(checkpoint);
    optimizer_.load_moments(checkpoint);
  });
  optimizer_.share_weights();
  progress_ = progress;
  upcoming_ = draw_upcoming();
}

Trainer::Step Trainer::step(const std::function<bool()>& wants_to_stop) {
  const auto began = std::chrono::steady_clock::now();
  const TrainSettings& train = settings_.train;
  const Phase phase(engine_.device, "step");
  const auto [draw, batches] = std::move(upcoming_);
  progress_.cursor = draw.next;
  StepMetrics metrics{.step = ++progress_.step, .lr = learning_rate(train, progress_.step)};
  for (const Pair& pair : draw.pairs) {
    metrics.src_tokens += std::ssize(pair.source);
    metrics.tgt_tokens += std::ssize(pair.target);
  }
  const auto labels = static_cast<double>(metrics.tgt_tokens);

  engine_.device.zero(parameters_.gradients());
  run(batches, one_forward_one_backward, {.noise = Random(train.seed).at("dropout").at(metrics.step)},
      {static_cast<float>(train.label_smoothing), static_cast<float>(1 / labels)});
  optimizer_.reduce_gradients(sums_.slice_rows(norm_rows));
  // A GPU is still busy now, and would stand idle if this came after the wait.
  upcoming_ = draw_upcoming();

  const Totals totals = sum_over_ranks(wants_to_stop);
  metrics.loss = totals.loss / labels;
  metrics.nll = totals.nll / labels;
  metrics.grad_norm = std::sqrt(totals.squared_norm);
  metrics.skipped = !std::isfinite(metrics.grad_norm) || !std::isfinite(metrics.loss);

  if (!metrics.skipped) {
    const Phase updating(engine_.device, "update");
    const bool clips = train.clip_norm > 0 && metrics.grad_norm > train.clip_norm;
    optimizer_.update(++progress_.updates, metrics.lr, clips ? train.clip_norm / metrics.grad_norm : 1);
    optimizer_.share_weights();
  }
  metrics.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return {metrics, totals.stop};
}

double Trainer::validate() {
  std::vector<Pair> pairs(validation_.size());
  for (int64_t i = 0; i < validation_.size(); ++i) pairs[i] = validation_[i];
  run(own_batches(pairs), forward_only, {}, {});
  return sum_over_ranks([] { return false; }).nll / static_cast<double>(validation_.target_tokens());
}

Trainer::Upcoming Trainer::draw_upcoming() const {
  const Draw draw =
      draw_batch(training_, progress_.cursor, settings_.train.batch_tokens, settings_.train.seed);
  return {draw, own_batches(draw.pairs)};
}

std::vector<Batch> Trainer::own_batches(std::span<const Pair> pairs) const {
  return micro_batches(pairs, settings_.layout, grid_.data->rank(), micro_batch_bound(settings_.train));
}

void Trainer::run(std::span<const Batch> batches, MakeSchedule make_schedule, Pass::Mode mode,
                  Objective objective) {
  engine_.device.zero(sums_);
  runner_.run(make_schedule(grid_.pipeline->size(), grid_.pipeline->rank(), std::ssize(batches)),
              {batches, mode, objective, sums_.slice_rows(loss_rows)});
}

/// The one place in a step where the host waits for the device.
Trainer::Totals Trainer::sum_over_ranks(const std::function<bool()>& wants_to_stop) {
  const std::vector<float> own = read(engine_.device, sums_);
  // Every member of a tensor group has all of its tokens' losses.
  const bool counts_loss = grid_.tensor->rank() == 0;
  std::array<double, 4> sums{counts_loss ? own[0] : 0, counts_loss ? own[1] : 0, own[2],
                             wants_to_stop() ? 1.0 : 0.0};
  world_.everyone().sum(sums);
  return {sums[0], sums[1], sums[2], sums[3] > 0};
}

}  // namespace heddle
