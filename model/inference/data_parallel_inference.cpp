#include "model/inference/data_parallel_inference.hpp"

#include <numeric>

#include "model/inference/model_runner.hpp"

namespace heddle {

using Json = nlohmann::json;

std::vector<Assignment> assign_to_replicas(std::span<const int64_t> costs, int replicas) {
  Assignment order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t item) { return costs[item]; });
  std::vector<Assignment> assignments(replicas);
  std::vector<int64_t> loads(replicas);
  for (const int64_t item : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += costs[item];
    assignments[lightest - loads.begin()].push_back(item);
  }
  return assignments;
}

Json map_over_replicas(const ModelView& model, std::span<const int64_t> costs,
                       const std::function<Json(const Assignment&)>& work) {
  const auto [replica, stage, tensor_rank] = model.coordinates();
  const Communicator replicas = model.world.everyone().split(model.layout.rank({0, stage, tensor_rank}));
  const std::vector<Assignment> assignments = assign_to_replicas(costs, replicas.size());

  std::string own;
  std::exception_ptr failure;
  try {
    // Unlike text, CBOR can hold a number that is not finite.
    Json::to_cbor(work(assignments[replica]), own);
  } catch (const InferenceError&) {
    failure = std::current_exception();
  }
  if (model.data_parallel != nullptr) model.data_parallel->end_inference();
  model.world.together([&] {
    if (failure) std::rethrow_exception(failure);
  });

  const std::vector<std::string> all = replicas.all_gather(own);
  Json::array_t results(costs.size());
  for (size_t i = 0; i < assignments.size(); ++i) {
    Json found = Json::from_cbor(all[i]);
    for (size_t k = 0; k < assignments[i].size(); ++k) results[assignments[i][k]] = std::move(found[k]);
  }
  return results;
}

Json map_over_batches(const ModelView& model, std::span<const int64_t> costs, int64_t batch_cost,
                      const std::function<Json(const Assignment&)>& work) {
  return map_over_replicas(model, costs, [&](const Assignment& assignment) {
    Json::array_t results;
    for (auto next = assignment.begin(); next != assignment.end();) {
      Assignment batch;
      for (int64_t cost = 0; cost < batch_cost && next != assignment.end(); ++next)
        cost += costs[batch.emplace_back(*next)];
      for (Json& result : work(batch)) results.push_back(std::move(result));
    }
    return results;
  });
}

}  // namespace heddle
