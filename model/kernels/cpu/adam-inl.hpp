/// The gradient's norm, Adam and the EMA, each in one loop over the weights that this rank owns.

namespace heddle::HWY_NAMESPACE {

inline void squared_norm(const SquaredNorm& op, ThreadMemory& memory) {
  const Tensor sums = memory.rows(1);
  in_parallel(std::ssize(op.chunks), [&](Range part, int thread) HWY_ATTR {
    double total = 0;
    for (const ParamChunk& chunk : op.chunks.subspan(part.begin, part.size())) {
      if (!chunk.counted) continue;
      const Row<const float> gradient(chunk.gradient, chunk.size);
      Floats squares = all(0);
      for (int64_t i = 0; i < chunk.size; i += lanes) squares = hn::MulAdd(gradient[i], gradient[i], squares);
      total += sum_of(squares);
    }
    *sums.row<float>(thread) = static_cast<float>(total);
  });
  add_rows(sums, op.sum);
}

inline void adam(const Adam& op) {
  in_parallel(std::ssize(op.chunks), [op](Range part, int) HWY_ATTR {
    for (const ParamChunk chunk : op.chunks.subspan(part.begin, part.size())) {
      const Row<const float> gradient(chunk.gradient, chunk.size);
      const Row<float> first(chunk.slots[0], chunk.size);
      const Row<float> second(chunk.slots[1], chunk.size);
      const Row<float> master(chunk.master, chunk.size);
      const Floats shrink = all(chunk.decays ? op.shrink : 1);
      const Floats step_size = all(op.step_size * chunk.step_factor);
      const Floats epsilon = all(op.epsilon * chunk.epsilon_factor);
      for (int64_t i = 0; i < chunk.size; i += lanes) {
        const Floats g = hn::Mul(gradient[i], all(op.gradient_scale));
        const Floats m = hn::MulAdd(all(op.beta1), first[i], hn::Mul(all(1 - op.beta1), g));
        const Floats v = hn::MulAdd(all(op.beta2), second[i], hn::Mul(all(1 - op.beta2), hn::Mul(g, g)));
        const Floats spread = hn::MulAdd(hn::Sqrt(v), all(op.second_correction), epsilon);
        const Floats weight = hn::NegMulAdd(step_size, hn::Div(m, spread), hn::Mul(master[i], shrink));
        first.set(i, m);
        second.set(i, v);
        master.set(i, weight);
      }
      if (chunk.rounded != nullptr) master.copy_to(Row<BFloat16>(chunk.rounded, chunk.size));
    }
  });
}

inline void update_ema(const UpdateEma& op) {
  in_parallel(std::ssize(op.chunks), [op](Range part, int) HWY_ATTR {
    for (const ParamChunk chunk : op.chunks.subspan(part.begin, part.size())) {
      const Row<const float> master(chunk.master, chunk.size);
      const Row<float> ema(chunk.ema, chunk.size);
      for (int64_t i = 0; i < chunk.size; i += lanes) {
        ema.set(i, hn::MulAdd(all(op.step_size), hn::Sub(master[i], ema[i]), ema[i]));
      }
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
