#include "parallel/tensor/tensor_parallel.hpp"

namespace heddle {

Tensor TensorParallel::all_gather(Tensor own, Tensor all) {
  const Phase phase(timeline_, {"all-gather", Activity::tensor});
  group_.all_gather(std::array{SplitTensor{all, own}}).wait();
  return all;
}

Tensor TensorParallel::all_gather(Tensor own) {
  return size() == 1 ? own : all_gather(own, memory_.keep(own.rows * size(), own.cols));
}

Tensor TensorParallel::all_gather_gradient(Tensor own) {
  return size() == 1 ? own : all_gather(own, memory_.gradient(own.rows * size(), own.cols));
}

void TensorParallel::all_gather_in_place(Tensor all) {
  if (size() > 1) all_gather(own_rows(all), all);
}

Tensor TensorParallel::reduce_scatter(Tensor all) {
  reduce_scatter(all, own_rows(all));
  return own_rows(all);
}

Tensor TensorParallel::accumulator(Tensor own) {
  if (size() == 1) return own;
  const Tensor all = memory_.zeroed(memory_.scratch(own.rows * size(), own.cols));
  memory_.copy(own, own_rows(all));
  return all;
}

void TensorParallel::reduce_scatter(Tensor all, Tensor own) {
  if (size() == 1) return;
  const Phase phase(timeline_, {"reduce-scatter", Activity::tensor});
  group_.reduce_scatter(std::array{SplitTensor{all, own}}).wait();
}

}  // namespace heddle
