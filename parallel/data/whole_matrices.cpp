#include "parallel/data/whole_matrices.hpp"

namespace heddle {

namespace {

constexpr int64_t most_values_in_a_batch = int64_t{1} << 23;

double cost_of(const MatrixBatch& batch) {
  return static_cast<double>(batch.size()) * static_cast<double>(std::min(batch.rows, batch.cols));
}

/// A batch for each matrix, the costliest first, with equal shapes together.
std::vector<MatrixBatch> single_matrices(const Parameters& parameters) {
  std::vector<MatrixBatch> all;
  for (size_t i = 0; i < parameters.all().size(); ++i) {
    const Parameter& parameter = parameters.all()[i];
    if (!parameter.linear || parameter.frozen) continue;
    for (size_t j = 0; j < parameter.shards.size(); ++j)
      all.push_back({parameter.shards[j].shape.front(), parameter.shards[j].shape.back(), {{i, j}}});
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const MatrixBatch& one) { return std::pair(cost_of(one), one.rows); });
  return all;
}

}  // namespace

std::vector<std::vector<MatrixBatch>> assign_matrices(const Parameters& parameters, int ranks) {
  std::vector<std::vector<MatrixBatch>> batches(ranks);
  std::vector<double> costs(ranks);
  for (const MatrixBatch& one : single_matrices(parameters)) {
    const auto rank = std::ranges::min_element(costs) - costs.begin();
    costs[rank] += cost_of(one);
    std::vector<MatrixBatch>& own = batches[rank];
    const bool joins = !own.empty() && own.back().rows == one.rows && own.back().cols == one.cols &&
                       own.back().size() + one.size() <= most_values_in_a_batch;
    if (!joins) own.push_back({one.rows, one.cols});
    own.back().matrices.push_back(one.matrices.front());
  }
  return batches;
}

/// The rectangle of a matrix that one rank updates.
struct WholeMatrices::Shard {
  int rank;
  Range rows;
  Range cols;
  Range slice_rows;  ///< where it lies in that rank's OwnedSlice
  bool first_copy;   ///< false if a lower tensor rank has the same values
};

std::vector<WholeMatrices::Shard> WholeMatrices::shards_of(MatrixBatch::Matrix matrix,
                                                           std::span<const Parameters* const> tensor_ranks,
                                                           Range replicas, int all_replicas) {
  const auto tensor_size = static_cast<int>(tensor_ranks.size());
  std::vector<Shard> shards;
  for (int member = 0; member < tensor_size; ++member) {
    const Parameter& parameter = tensor_ranks[member]->all()[matrix.parameter];
    const TensorShard& held = parameter.shards[matrix.shard];
    int64_t above = 0;
    for (const TensorShard& other : std::span(parameter.shards).first(matrix.shard))
      above += other.rows.size();
    for (auto replica = static_cast<int>(replicas.begin); replica < replicas.end; ++replica) {
      const Range slice = own_rows(parameter, all_replicas, replica);
      const Range rows = intersect(slice, {above, above + held.rows.size()});
      if (rows.empty()) continue;
      shards.push_back({replica * tensor_size + member, rows.shifted(held.rows.begin - above), held.cols,
                        rows.shifted(-slice.begin), member == 0 || !parameter.on_all_tensor_ranks()});
    }
  }
  return shards;
}

/// A tensor group splits some matrices by columns, and those shards arrive apart from the whole.
int64_t WholeMatrices::bytes_for(std::span<const MatrixBatch> batches, int tensor_ranks) {
  int64_t most = 0;
  for (const MatrixBatch& batch : batches) most = std::max(most, batch.size());
  return (tensor_ranks > 1 ? 2 : 1) * round_up(most * size_of(DType::fp32), alignment);
}

WholeMatrices::WholeMatrices(std::span<const Parameters* const> tensor_ranks,
                             std::span<const OwnedSlice> owned, Group& stage, Device& device,
                             Timeline* timeline)
    : stage_(stage),
      device_(device),
      timeline_(timeline),
      waiting_(stage.size() > std::ssize(tensor_ranks) ? Activity::data : Activity::tensor) {
  using enum Transfer::Direction;
  const auto tensor_size = static_cast<int>(tensor_ranks.size());
  const int replica = stage.rank() / tensor_size;
  const auto batches = assign_matrices(*tensor_ranks.front(), stage.size());
  own_batches_ = batches[stage.rank()];
  memory_ = Arena(device, bytes_for(own_batches_, tensor_size), {"the whole matrices", split_the_model});
  for (int owner = 0; owner < stage.size(); ++owner) {
    rounds_.resize(std::max(rounds_.size(), batches[owner].size()));
    for (size_t i = 0; i < batches[owner].size(); ++i) {
      if (owner == stage.rank()) {
        add_own_batch(rounds_[i], batches[owner][i], tensor_ranks, owned);
        continue;
      }
      for (const MatrixBatch::Matrix matrix : batches[owner][i].matrices) {
        for (const Shard& shard :
             shards_of(matrix, tensor_ranks, {replica, replica + 1}, stage.size() / tensor_size)) {
          if (shard.rank != stage.rank()) continue;
          const Tensor gradient = owned[matrix.parameter].gradient.slice_rows(shard.slice_rows);
          if (shard.first_copy) rounds_[i].gather.push_back({send, owner, gradient});
          rounds_[i].scatter.push_back({receive, owner, gradient});
        }
      }
    }
  }
}

void WholeMatrices::add_own_batch(Round& round, const MatrixBatch& batch,
                                  std::span<const Parameters* const> tensor_ranks,
                                  std::span<const OwnedSlice> owned) {
  using enum Transfer::Direction;
  const int replicas = stage_.size() / static_cast<int>(tensor_ranks.size());
  memory_.clear();
  round.count = std::ssize(batch.matrices);
  round.stacked = memory_.tensor(round.count * batch.rows, batch.cols, DType::fp32);
  std::byte* unused = memory_.tensor(tensor_ranks.size() > 1 ? batch.size() : 0, 1, DType::fp32).data;
  for (int64_t i = 0; i < round.count; ++i) {
    const MatrixBatch::Matrix matrix = batch.matrices[i];
    for (const Shard& shard : shards_of(matrix, tensor_ranks, {0, replicas}, replicas)) {
      const Tensor rectangle =
          round.stacked.slice_rows(shard.rows.shifted(i * batch.rows)).slice_cols(shard.cols);
      if (shard.rank == stage_.rank()) {
        const Tensor gradient = owned[matrix.parameter].gradient.slice_rows(shard.slice_rows);
        round.copies.push_back({gradient, rectangle});
        continue;
      }
      Tensor message = rectangle;
      if (!rectangle.dense()) {
        message = {unused, DType::fp32, rectangle.rows, rectangle.cols};
        unused += message.bytes();
        round.copies.push_back({message, rectangle});
      }
      if (shard.first_copy) round.gather.push_back({receive, shard.rank, message});
      round.scatter.push_back({send, shard.rank, message});
    }
  }
}

void WholeMatrices::exchange(const char* name, const std::vector<Transfer>& transfers) const {
  if (transfers.empty()) return;
  const Phase phase(timeline_, {name, waiting_});
  stage_.send_receive(transfers).wait();
}

void WholeMatrices::transform_gradients(const Transform& transform) const {
  for (const Round& round : rounds_) {
    exchange("gather matrices", round.gather);
    for (const auto& [dense, rectangle] : round.copies) device_.copy(dense, rectangle);
    if (round.count > 0) transform(round.stacked, round.count);
    for (const auto& [dense, rectangle] : round.copies) device_.copy(rectangle, dense);
    exchange("scatter matrices", round.scatter);
  }
}

}  // namespace heddle
