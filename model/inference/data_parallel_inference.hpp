/// Data parallelism in inference: assigns sentences to the replicas of a model, and gathers their results.
#pragma once

#include <nlohmann/json.hpp>

#include "model/inference/model_view.hpp"

namespace heddle {

/// Some of a list of items, by their indices.
using Assignment = std::vector<int64_t>;

template <class T>
std::vector<T> index_select(const std::vector<T>& items, const Assignment& assignment) {
  std::vector<T> selected;
  for (const int64_t index : assignment) selected.push_back(items[index]);
  return selected;
}

/// Each replica's items, the costliest first. The replicas' loads differ by at most one item's cost.
std::vector<Assignment> assign_to_replicas(std::span<const int64_t> costs, int replicas);

/// Every item's result, from `work` on each replica's assignment, which may be empty. All ranks call it
/// together, and an InferenceError in any replica is a SharedError in all. Results are sent as JSON values.
nlohmann::json map_over_replicas(const ModelView& model, std::span<const int64_t> costs,
                                 const std::function<nlohmann::json(const Assignment&)>& work);

/// The same, with `work` on one batch at a time, which costs about `batch_cost`. The items of a batch are
/// of about one length.
nlohmann::json map_over_batches(const ModelView& model, std::span<const int64_t> costs, int64_t batch_cost,
                                const std::function<nlohmann::json(const Assignment&)>& work);

}  // namespace heddle
