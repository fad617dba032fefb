#include "parallel/data/parameters.hpp"

#include <map>
#include <numbers>

#include "parallel/core/random.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

constexpr int64_t values_in_a_piece = int64_t{1} << 21;

void place(Tensor& tensor, Arena& arena, int replicas) {
  tensor.data = arena.tensor(round_up(tensor.rows, replicas), tensor.cols, tensor.type).data;
}

void draw(const TensorShard& shard, Initializer initial, Random tensor, std::span<float> values) {
  const double width = 2 * std::numbers::sqrt3 * initial.deviation;
  in_parallel(shard.rows.size(), [&](Range rows, int) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Random row = tensor.at(shard.rows.begin + r);
      for (int64_t c = 0; c < shard.cols.size(); ++c) {
        values[r * shard.cols.size() + c] =
            static_cast<float>(initial.mean + width * (row.uniform(shard.cols.begin + c) - 0.5));
      }
    }
  });
}

}  // namespace

std::vector<TensorShard> Parameter::shards_in(Range rows) const {
  std::vector<TensorShard> parts;
  for (TensorShard shard : shards) {
    const Range wanted = rows.shifted(shard.rows.begin);
    rows = rows.shifted(-shard.rows.size());
    shard.rows = intersect(shard.rows, wanted);
    if (!shard.rows.empty()) parts.push_back(std::move(shard));
  }
  return parts;
}

const Parameter& Parameters::declare(Parameter parameter) {
  int64_t rows = 0;
  for (const TensorShard& shard : parameter.shards) rows += shard.rows.size();
  parameter.value = {nullptr, parameter.type, rows, parameter.shards.front().cols.size()};
  parameter.gradient = {nullptr, DType::fp32, rows, parameter.value.cols};
  parameter.block = block_;
  return all_.emplace_back(std::move(parameter));
}

const Parameter& Parameters::declare_copied(std::string name, std::vector<int64_t> shape,
                                            Initializer initial) {
  return declare({{whole(std::move(name), std::move(shape))}, initial, Replication::tensor_group});
}

void Parameters::allocate_values(Device& device, int replicas) {
  value_memory_ = fitted_arena(device, {"the weights", split_the_model}, [&](Arena& arena) {
    for (Parameter& parameter : all_) place(parameter.value, arena, replicas);
  });
}

void Parameters::allocate_gradients(Device& device, int replicas) {
  gradient_memory_ = fitted_arena(device, {"the gradients", split_the_model}, [&](Arena& arena) {
    std::byte* const start = arena.tensor(0, 1, DType::fp32).data;
    const auto place_all = [&](bool copied) {
      for (Parameter& parameter : all_) {
        if ((parameter.copies == Replication::tensor_group) == copied)
          place(parameter.gradient, arena, replicas);
      }
      return Tensor{start, DType::fp32, arena.peak() / size_of(DType::fp32), 1};
    };
    copied_gradients_ = place_all(true);
    gradients_ = place_all(false);
  });
}

ShardSource Parameters::initial_values(uint64_t seed) const {
  std::map<std::string, Initializer> initials;
  for (const Parameter& parameter : all_) {
    for (const TensorShard& shard : parameter.shards) initials[shard.name] = parameter.initial;
  }
  return [initials, weights = Random(seed).at("weights")](const TensorShard& shard, std::span<float> values) {
    draw(shard, initials.at(shard.name), weights.at(shard.name), values);
  };
}

void Parameters::load(Device& device, const ShardSource& source) const {
  for (const Parameter& parameter : all_) heddle::load(device, parameter.shards, source, {parameter.value});
}

void for_pieces(std::span<const TensorShard> shards,
                const std::function<void(const TensorShard&, Range)>& use) {
  Range stacked;
  for (const TensorShard& shard : shards) {
    const int64_t pieces = std::min(shard.rows.size(), divide_up(shard.size(), values_in_a_piece));
    TensorShard piece = shard;
    for (int64_t i = 0; i < pieces; ++i) {
      piece.rows = split(shard.rows.size(), pieces, i).shifted(shard.rows.begin);
      stacked = {stacked.end, stacked.end + piece.rows.size()};
      use(piece, stacked);
    }
  }
}

void load(Device& device, std::span<const TensorShard> shards, const ShardSource& source,
          std::initializer_list<Tensor> stacks) {
  for_pieces(shards, [&](const TensorShard& piece, Range rows) {
    std::vector<float> values(piece.size());
    source(piece, values);
    for (const Tensor& stack : stacks) write(device, values, stack.slice_rows(rows));
  });
}

}  // namespace heddle
