/// Spreads sentences over the replicas of a model, and brings their results together.
#pragma once

#include <nlohmann/json.hpp>

#include "model/inference/model_view.hpp"

namespace heddle {

/// Some of a list of items, by their places in it.
using Assignment = std::vector<int64_t>;

template <class T>
std::vector<T> pick(const std::vector<T>& items, const Assignment& assignment) {
  std::vector<T> picked;
  for (const int64_t place : assignment) picked.push_back(items[place]);
  return picked;
}

/// A hand for each replica, with its dearest item first. The hands' costs differ by at most one item's.
std::vector<Assignment> deal(std::span<const int64_t> costs, int replicas);

/// Every item's result, from `work` on each replica's hand, which may be empty. All ranks call it together,
/// and a InferenceError in any replica is a SharedError in all. Results travel as JSON values.
nlohmann::json spread(const ModelView& model, std::span<const int64_t> costs,
                      const std::function<nlohmann::json(const Assignment&)>& work);

/// The same, with `work` on one batch of a hand at a time, which costs about `batch_cost`. Its items are then
/// of about one length.
nlohmann::json spread_in_batches(const ModelView& model, std::span<const int64_t> costs, int64_t batch_cost,
                                 const std::function<nlohmann::json(const Assignment&)>& work);

}  // namespace heddle
