/// The gradient's norm and Adam's update, each in one pass over the weights that this rank owns.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/teams.cuh"

namespace heddle::gpu {

namespace {

constexpr int resident_blocks = 3;

__global__ void __launch_bounds__(block_size, resident_blocks)
    squared_norm(const __grid_constant__ SquaredNorm op, const Tensor parts) {
  float sum = 0;
  for_own_rows(std::ssize(op.runs), [&](int64_t index) {
    const ParamChunk& run = op.runs[index];
    float squares = 0;
    stream_row(run.gradient, run.counted ? run.size : 0, [&](int64_t, auto g) { squares += sum_of(g * g); });
    sum += squares;
  });
  sum = AcrossTeam()(sum, Plus());
  if (threadIdx.x == 0) *at<float>(parts, blockIdx.x) = sum;
}

template <int N>
__device__ void update(const Adam& op, const ParamChunk& run, int64_t i) {
  const Floats<N> g = load<N>(run.gradient + i) * op.gradient_scale;
  const Floats<N> m = load<N>(run.first_moment + i) * op.beta1 + g * (1 - op.beta1);
  const Floats<N> v = load<N>(run.second_moment + i) * op.beta2 + g * g * (1 - op.beta2);
  const Floats<N> before = load<N>(run.master + i) * (run.decays ? op.shrink : 1);
  const Floats<N> after = generate<N>([&](int k) {
    return fmaf(-op.step_size, m[k] / (sqrtf(v[k]) * op.second_correction + op.epsilon), before[k]);
  });
  store(m, run.first_moment + i);
  store(v, run.second_moment + i);
  store(after, run.master + i);
  if (run.rounded != nullptr) store(after, run.rounded + i);
  if (run.average == nullptr) return;
  const Floats<N> average = load<N>(run.average + i);
  store(generate<N>([&](int k) { return fmaf(op.average_share, after[k] - average[k], average[k]); }),
        run.average + i);
}

__global__ void __launch_bounds__(block_size, resident_blocks) adam(const __grid_constant__ Adam op) {
  constexpr int n = full_pack<float>;
  for_own_rows(std::ssize(op.runs), [&](int64_t index) {
    const ParamChunk run = op.runs[index];
    const bool full = aligned(run.master) && aligned(run.first_moment) && aligned(run.second_moment) &&
                      aligned(run.gradient) && aligned(run.average) &&
                      aligned(run.rounded, sizeof(Pack<BFloat16, n>));
    const int64_t packed = full ? run.size - run.size % n : 0;
    for_own_packs<n>(packed, [&](int64_t i) { update<n>(op, run, i); });
    for_own_packs<1>(run.size - packed, [&](int64_t i) { update<1>(op, run, packed + i); });
  });
}

}  // namespace

void run(const SquaredNorm& op, const Launcher& launcher) {
  if (op.runs.empty()) return;
  const Tensor parts = launcher.workspace(launcher.blocks(std::ssize(op.runs), resident_blocks), 1);
  launcher.launch(squared_norm, {static_cast<unsigned>(parts.rows), block_size}, op, parts);
  add_parts(parts, {op.sum}, launcher);
}

void run(const Adam& op, const Launcher& launcher) {
  launcher.launch(adam, {launcher.blocks(std::ssize(op.runs)), block_size}, op);
}

}  // namespace heddle::gpu
