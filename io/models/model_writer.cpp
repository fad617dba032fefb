#include "io/models/model_writer.hpp"

#include "io/models/read_ahead.hpp"

namespace heddle {

namespace {

void require_weights_in(const StoredModel& model, const StoredModel& other) {
  const std::vector<TensorShard> theirs = other.weights();
  for (const TensorShard& weight : model.weights()) {
    if (is_spare(weight.name)) continue;
    const auto found = std::ranges::find(theirs, weight.name, &TensorShard::name);
    if (found == theirs.end()) {
      throw InputError("{} has no tensor {}, which {} has", other.path().string(), weight.name,
                       model.path().string());
    }
    require_same_shape(other.path(), *found, weight);
  }
}

void require_alike(const StoredModel& model, const StoredModel& other) {
  if (model.header().vocabulary != other.header().vocabulary) {
    throw InputError("{} and {} have different vocabularies", other.path().string(), model.path().string());
  }
  require_weights_in(model, other);
  require_weights_in(other, model);
}

void read_mean(std::span<const StoredModel> models, std::span<const TensorShard> blocks,
               std::span<float> values) {
  if (models.size() == 1) return models.front().read_all(blocks, values);
  std::vector<double> sums(values.size(), -0.0);  // the one zero that changes no sign when added
  for (const StoredModel& model : models) {
    model.read_all(blocks, values);
    std::ranges::transform(sums, values, sums.begin(), std::plus());
  }
  const auto count = static_cast<double>(models.size());
  std::ranges::transform(sums, values.begin(),
                         [count](double sum) { return static_cast<float>(sum / count); });
}

}  // namespace

void write_model_file(const fs::path& path, const ModelHeader& header, std::span<const TensorShard> weights,
                      const ShardSource& source, std::span<const int64_t> steps, int64_t trained_to) {
  Hdf5Writer file(path, header.of(model_format));
  write_header(file, header);
  file.set("steps", steps);
  if (trained_to > 0) file.set("trained_to", trained_to);
  for (const TensorShard& weight : weights) file.stream(weight, source);
  file.close();
}

void write_average(std::span<const StoredModel> models, const fs::path& out, int64_t trained_to) {
  if (models.empty()) throw Error("there is no checkpoint to write {} from", out.string());
  const StoredModel& last = models.back();
  std::vector<int64_t> steps;
  std::vector<TensorShard> weights = last.weights();
  for (const StoredModel& model : models) {
    require_alike(last, model);
    const std::vector<TensorShard> own = model.weights();
    std::erase_if(weights, [&](const TensorShard& weight) {
      return is_spare(weight.name) && std::ranges::count(own, weight) == 0;
    });
    steps.insert(steps.end(), model.steps().begin(), model.steps().end());
  }

  std::vector<TensorShard> blocks;
  for (const TensorShard& weight : weights) std::ranges::move(row_blocks(weight), std::back_inserter(blocks));
  const int64_t files = std::ranges::max_element(models, {}, &StoredModel::shard_files)->shard_files();
  const StagedFile staged(out);
  write_model_file(
      staged.path(), last.header(), weights,
      read_ahead(std::move(blocks), std::max<int64_t>(files, 1), std::bind_front(read_mean, models)), steps,
      trained_to > last.step() ? trained_to : 0);
  staged.publish();
}

}  // namespace heddle
