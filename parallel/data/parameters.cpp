#include "parallel/data/parameters.hpp"

#include <map>
#include <numbers>

#include "parallel/core/random.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

constexpr int64_t most_values_in_a_view = int64_t{1} << 21;

void allocate_padded(Tensor& tensor, Arena& arena, int64_t rows) {
  tensor.data = arena.tensor(rows, tensor.cols, tensor.type).data;
}

void fill_uniform(const TensorShard& shard, Initializer initial, Random tensor, std::span<float> values) {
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

std::vector<ShardView> Parameter::views(Range rows, Tensor values, const std::string& prefix) const {
  std::vector<ShardView> all;
  Range stacked;
  for (TensorShard shard : shards) {
    const Range wanted = intersect(shard.rows, rows.shifted(shard.rows.begin));
    rows = rows.shifted(-shard.rows.size());
    shard.name.insert(0, prefix);
    const int64_t parts =
        std::min(wanted.size(), divide_up(wanted.size() * values.cols, most_values_in_a_view));
    for (int64_t i = 0; i < parts; ++i) {
      shard.rows = split(wanted.size(), parts, i).shifted(wanted.begin);
      stacked = {stacked.end, stacked.end + shard.rows.size()};
      all.push_back({shard, values.slice_rows(stacked)});
    }
  }
  return all;
}

const Parameter& Parameters::declare(Parameter parameter) {
  int64_t rows = 0;
  for (const TensorShard& shard : parameter.shards) rows += shard.rows.size();
  parameter.value = {nullptr, parameter.type, rows, parameter.shards.front().cols.size()};
  parameter.frozen = is_frozen(parameter.shards.front().name);
  if (!parameter.frozen) parameter.gradient = {nullptr, DType::fp32, rows, parameter.value.cols};
  parameter.block = block_;
  if (scaling_) parameter.scaling = scaling_(parameter);
  return all_.emplace_back(std::move(parameter));
}

const Parameter& Parameters::declare_replicated(std::string name, std::vector<int64_t> shape,
                                                Initializer initial) {
  return declare({{whole(std::move(name), std::move(shape))}, initial, Replication::tensor_parallel});
}

const Parameter& Parameters::declare_shared(const std::string& name, std::vector<int64_t> shape,
                                            Initializer initial) {
  const auto found =
      std::ranges::find(all_, name, [](const Parameter& one) { return one.shards.front().name; });
  return found != all_.end()
             ? *found
             : declare({{whole(name, std::move(shape))}, initial, Replication::model_parallel});
}

const Parameter& Parameters::absent() {
  static const Parameter none{.frozen = true};
  return none;
}

void Parameters::shard_matrices(Range blocks) {
  for (Parameter& one : all_)
    one.sharded = one.linear && one.replication == Replication::none && blocks.contains(one.block);
}

void Parameters::allocate_values(Device& device, int replicas) {
  value_memory_ = fitted_arena(device, {"the weights", split_the_model}, [&](Arena& arena) {
    for (Parameter& parameter : all_) {
      if (!parameter.sharded) allocate_padded(parameter.value, arena, parameter.allocated_rows(replicas));
    }
  });
}

void Parameters::allocate_gradients(Device& device, int replicas) {
  gradient_memory_ = fitted_arena(device, {"the gradients", split_the_model}, [&](Arena& arena) {
    std::byte* const start = arena.tensor(0, 1, DType::fp32).data;
    const auto allocate_all = [&](bool replicated) {
      for (Parameter& parameter : all_) {
        if (!parameter.frozen && !parameter.sharded && parameter.on_all_tensor_ranks() == replicated)
          allocate_padded(parameter.gradient, arena, parameter.allocated_rows(replicas));
      }
      return Tensor{start, DType::fp32, arena.peak() / size_of(DType::fp32), 1};
    };
    replicated_gradients_ = allocate_all(true);
    gradients_ = allocate_all(false);
  });
}

ShardSource Parameters::initial_values(uint64_t seed) const {
  std::map<std::string, Initializer> initials;
  for (const Parameter& parameter : all_) {
    for (size_t i = 0; i < parameter.shards.size(); ++i) {
      Initializer& initial = initials[parameter.shards[i].name] = parameter.initial;
      initial.deviation *= parameter.scaling.initial;
      if (!parameter.gains.empty()) initial.deviation *= parameter.gains[i];
    }
  }
  return [initials, weights = Random(seed).at("weights")](const TensorShard& shard, std::span<float> values) {
    fill_uniform(shard, initials.at(shard.name), weights.at(shard.name), values);
  };
}

std::vector<ShardView> Parameters::views() const {
  std::vector<ShardView> all;
  for (const Parameter& one : all_)
    std::ranges::move(one.views({0, one.value.rows}, one.value), std::back_inserter(all));
  return all;
}

void Parameters::load(Device& device, const ShardSource& source) const {
  heddle::load(device, views(), source);
}

std::vector<TensorShard> shards_of(std::span<const ShardView> views) {
  std::vector<TensorShard> shards;
  for (const ShardView& view : views) shards.push_back(view.shard);
  return shards;
}

void load(Device& device, std::span<const ShardView> views, const ShardSource& source) {
  for (const auto& [shard, destination] : views) {
    std::vector<float> values(shard.size());
    source(shard, values);
    write(device, values, destination);
  }
}

}  // namespace heddle
