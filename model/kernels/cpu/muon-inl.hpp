/// What Muon needs beside its GEMMs: the momentum, the norm of whole matrices, and the step.

namespace heddle::HWY_NAMESPACE {

inline void nesterov_momentum(const NesterovMomentum& op) {
  in_parallel(std::ssize(op.chunks), [op](Range part, int) HWY_ATTR {
    for (const ParamChunk chunk : op.chunks.subspan(part.begin, part.size())) {
      const Row<float> gradient(chunk.gradient, chunk.size);
      const Row<float> momentum(chunk.slots[0], chunk.size);
      for (int64_t i = 0; i < chunk.size; i += lanes) {
        const Floats fresh = hn::Mul(gradient[i], all((1 - op.beta) * op.gradient_scale));
        const Floats m = hn::MulAdd(all(op.beta), momentum[i], fresh);
        momentum.set(i, m);
        gradient.set(i, hn::MulAdd(all(op.beta), m, fresh));
      }
    }
  });
}

template <class T>
void divide_by_norm(const Normalize& op) {
  const int64_t height = op.x.rows / op.count;
  in_parallel(op.count, [&](Range matrices, int) HWY_ATTR {
    for (int64_t top = matrices.begin * height; top < matrices.end * height; top += height) {
      double total = 0;
      for (int64_t r = top; r < top + height; ++r) {
        const Row<float> x(op.x, r);
        Floats squares = all(0);
        for (int64_t i = 0; i < op.x.cols; i += lanes) squares = hn::MulAdd(x[i], x[i], squares);
        total += sum_of(squares);
      }
      const Floats factor = all(Normalize::factor(static_cast<float>(total)));
      for (int64_t r = top; r < top + height; ++r) {
        const Row<float> x(op.x, r);
        const Row<T> out(op.out, r);
        for (int64_t i = 0; i < op.x.cols; i += lanes) out.set(i, hn::Mul(x[i], factor));
      }
    }
  });
}

inline void sgd(const Sgd& op) {
  in_parallel(std::ssize(op.chunks), [op](Range part, int) HWY_ATTR {
    for (const ParamChunk chunk : op.chunks.subspan(part.begin, part.size())) {
      const Row<const float> gradient(chunk.gradient, chunk.size);
      const Row<float> master(chunk.master, chunk.size);
      const Floats shrink = all(chunk.decays ? op.shrink : 1);
      for (int64_t i = 0; i < chunk.size; i += lanes)
        master.set(
            i, hn::NegMulAdd(all(op.step_size * chunk.step_factor), gradient[i], hn::Mul(master[i], shrink)));
      if (chunk.rounded != nullptr) master.copy_to(Row<BFloat16>(chunk.rounded, chunk.size));
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
