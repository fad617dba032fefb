/// The gradient's norm and Adam's update, each in one pass over the weights that this rank owns.

namespace heddle::HWY_NAMESPACE {

inline void squared_norm(const SquaredNorm& op, ThreadMemory& memory) {
  const Tensor sums = memory.rows(1);
  in_parallel(std::ssize(op.runs), [&](Range runs, int thread) HWY_ATTR {
    double total = 0;
    for (const ParamChunk& run : op.runs.subspan(runs.begin, runs.size())) {
      if (!run.counted) continue;
      const Row<const float> gradient(run.gradient, run.size);
      Floats squares = all(0);
      for (int64_t i = 0; i < run.size; i += lanes) squares = hn::MulAdd(gradient[i], gradient[i], squares);
      total += sum_of(squares);
    }
    *sums.row<float>(thread) = static_cast<float>(total);
  });
  add_rows(sums, op.sum);
}

inline void adam(const Adam& op) {
  in_parallel(std::ssize(op.runs), [op](Range runs, int) HWY_ATTR {
    for (const ParamChunk run : op.runs.subspan(runs.begin, runs.size())) {
      const Row<const float> gradient(run.gradient, run.size);
      const Row<float> first(run.first_moment, run.size);
      const Row<float> second(run.second_moment, run.size);
      const Row<float> master(run.master, run.size);
      const Row<float> average(run.average, run.size);
      const Floats shrink = all(run.decays ? op.shrink : 1);
      for (int64_t i = 0; i < run.size; i += lanes) {
        const Floats g = hn::Mul(gradient[i], all(op.gradient_scale));
        const Floats m = hn::MulAdd(all(op.beta1), first[i], hn::Mul(all(1 - op.beta1), g));
        const Floats v = hn::MulAdd(all(op.beta2), second[i], hn::Mul(all(1 - op.beta2), hn::Mul(g, g)));
        const Floats spread = hn::MulAdd(hn::Sqrt(v), all(op.second_correction), all(op.epsilon));
        const Floats weight =
            hn::NegMulAdd(all(op.step_size), hn::Div(m, spread), hn::Mul(master[i], shrink));
        first.set(i, m);
        second.set(i, v);
        master.set(i, weight);
        if (run.average == nullptr) continue;
        average.set(i, hn::MulAdd(all(op.average_share), hn::Sub(weight, average[i]), average[i]));
      }
      if (run.rounded != nullptr) master.copy_to(Row<BFloat16>(run.rounded, run.size));
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
