/// The gradient's norm, the updates and the EMA, each in one loop over the weights that this rank owns.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

constexpr int resident_blocks = 3;

__global__ void __launch_bounds__(block_size, resident_blocks)
    squared_norm(const __grid_constant__ SquaredNorm op, const Tensor partial_sums) {
  float sum = 0;
  for_own_rows(std::ssize(op.chunks), [&](int64_t index) {
    const ParamChunk& chunk = op.chunks[index];
    float squares = 0;
    scan_row(chunk.gradient, chunk.counted ? chunk.size : 0,
             [&](int64_t, auto g) { squares += sum_of(g * g); });
    sum += squares;
  });
  sum = GroupReduce()(sum, Plus());
  if (threadIdx.x == 0) *at<float>(partial_sums, blockIdx.x) = sum;
}

template <int N>
__device__ void update(const Adam& op, const ParamChunk& chunk, int64_t i) {
  const Floats<N> g = load<N>(chunk.gradient + i) * op.gradient_scale;
  const Floats<N> m = load<N>(chunk.slots[0] + i) * op.beta1 + g * (1 - op.beta1);
  const Floats<N> v = load<N>(chunk.slots[1] + i) * op.beta2 + g * g * (1 - op.beta2);
  const Floats<N> before = load<N>(chunk.master + i) * (chunk.decays ? op.shrink : 1);
  const Floats<N> after = generate<N>([&](int k) {
    return fmaf(-op.step_size * chunk.step_factor,
                m[k] / (sqrtf(v[k]) * op.second_correction + op.epsilon * chunk.epsilon_factor), before[k]);
  });
  store(m, chunk.slots[0] + i);
  store(v, chunk.slots[1] + i);
  store(after, chunk.master + i);
  if (chunk.rounded != nullptr) store(after, chunk.rounded + i);
}

template <int N>
__device__ void update(const NesterovMomentum& op, const ParamChunk& chunk, int64_t i) {
  const Floats<N> fresh = load<N>(chunk.gradient + i) * ((1 - op.beta) * op.gradient_scale);
  const Floats<N> m = load<N>(chunk.slots[0] + i) * op.beta + fresh;
  store(m, chunk.slots[0] + i);
  store(m * op.beta + fresh, chunk.gradient + i);
}

template <int N>
__device__ void update(const Sgd& op, const ParamChunk& chunk, int64_t i) {
  const Floats<N> before = load<N>(chunk.master + i) * (chunk.decays ? op.shrink : 1);
  const Floats<N> gradient = load<N>(chunk.gradient + i);
  const Floats<N> after =
      generate<N>([&](int k) { return fmaf(-op.step_size * chunk.step_factor, gradient[k], before[k]); });
  store(after, chunk.master + i);
  if (chunk.rounded != nullptr) store(after, chunk.rounded + i);
}

template <int N>
__device__ void update(const UpdateEma& op, const ParamChunk& chunk, int64_t i) {
  const Floats<N> master = load<N>(chunk.master + i);
  const Floats<N> ema = load<N>(chunk.ema + i);
  store(generate<N>([&](int k) { return fmaf(op.step_size, master[k] - ema[k], ema[k]); }), chunk.ema + i);
}

template <class Op>
__global__ void __launch_bounds__(block_size, resident_blocks) update_chunks(const __grid_constant__ Op op) {
  constexpr int n = full_vec<float>;
  for_own_rows(std::ssize(op.chunks), [&](int64_t index) {
    const ParamChunk chunk = op.chunks[index];
    const bool full = aligned(chunk.master) && aligned(chunk.slots[0]) && aligned(chunk.slots[1]) &&
                      aligned(chunk.gradient) && aligned(chunk.ema) &&
                      aligned(chunk.rounded, sizeof(Vec<BFloat16, n>));
    const int64_t vectorized = full ? chunk.size - chunk.size % n : 0;
    for_own_vecs<n>(vectorized, [&](int64_t i) { update<n>(op, chunk, i); });
    for_own_vecs<1>(chunk.size - vectorized, [&](int64_t i) { update<1>(op, chunk, vectorized + i); });
  });
}

template <class Op>
void launch_update(const Op& op, const Launcher& launcher) {
  launcher.launch(update_chunks<Op>, {launcher.blocks(std::ssize(op.chunks)), block_size}, op);
}

}  // namespace

void run(const SquaredNorm& op, const Launcher& launcher) {
  if (op.chunks.empty()) return;
  const Tensor partial_sums = launcher.workspace(launcher.blocks(std::ssize(op.chunks), resident_blocks), 1);
  launcher.launch(squared_norm, {static_cast<unsigned>(partial_sums.rows), block_size}, op, partial_sums);
  add_partial_sums(partial_sums, {op.sum}, launcher);
}

void run(const Adam& op, const Launcher& launcher) { launch_update(op, launcher); }
void run(const NesterovMomentum& op, const Launcher& launcher) { launch_update(op, launcher); }
void run(const Sgd& op, const Launcher& launcher) { launch_update(op, launcher); }
void run(const UpdateEma& op, const Launcher& launcher) { launch_update(op, launcher); }

}  // namespace heddle::gpu
