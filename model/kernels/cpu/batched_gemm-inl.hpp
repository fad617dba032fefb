/// Many GEMMs of one shape. A thread takes whole ones, which stay in its cache, as long as all have one.

namespace heddle::HWY_NAMESPACE {

inline Tensor matrix_of(const Tensor& stacked, const BatchedGemm& op, int64_t index) {
  return stacked.slice_rows(split(stacked.rows, op.count, index));
}

/// The GEMMs whose results make up one matrix of the batch or, if it is symmetric, its lower triangle.
class BlockColumns {
 public:
  BlockColumns(const BatchedGemm& op, int64_t index)
      : whole_{matrix_of(op.a, op, index), matrix_of(op.b, op, index), matrix_of(op.out, op, index),
               op.transpose_a, op.transpose_b},
        addend_(op.addend ? matrix_of(op.addend, op, index) : Tensor()),
        op_(op),
        width_(round_up(op.symmetric ? divide_up(whole_.out.cols, 4) : whole_.out.cols, tile_width)) {}

  const Gemm& whole() const { return whole_; }

  /// A block column runs from the diagonal down, so that `b` is packed only once.
  template <class Body>
  void for_each(Body body) const {
    const auto [rows, cols, depth] = shape_of(whole_);
    for (int64_t left = 0; left < cols; left += width_)
      body(slice(whole_, {{left, rows}, {left, std::min(cols, left + width_)}, {0, depth}}));
  }

  /// Scales what the block columns computed in these rows, and adds the addend.
  template <class T>
  void add(Range rows) const {
    if (op_.scale == 1 && !addend_) return;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> out(whole_.out, r);
      const Row<T> addend(addend_ ? addend_ : whole_.out, r);
      const Floats addend_scale = all(addend_ ? op_.addend_scale : 0);
      const int64_t end = std::min(whole_.out.cols, op_.symmetric ? round_up(r + 1, width_) : width_);
      for (int64_t i = 0; i < end; i += lanes)
        out.set(i, hn::MulAdd(out[i], all(op_.scale), hn::Mul(addend[i], addend_scale)));
    }
  }

  /// Copies the lower triangle to the upper one, in every `step`th row of squares.
  template <class T>
  void mirror(int64_t first, int64_t step) const {
    const Tensor& out = whole_.out;
    for (int64_t top = first * lanes; op_.symmetric && top < out.rows; top += step * lanes) {
      for (int64_t left = round_up(top + 1, width_); left < out.cols; left += lanes) {
        Floats square[lanes];
        HWY_UNROLL(16)
        for (int64_t i = 0; i < lanes; ++i)
          square[i] = load(out.row<T>(std::min(left + i, out.rows - 1)) + top);
        transpose(square);
        HWY_UNROLL(16)
        for (int64_t i = 0; i < lanes; ++i) Row<T>(out, top + i).set(left, square[i]);
      }
    }
  }

 private:
  Gemm whole_;
  Tensor addend_;
  const BatchedGemm& op_;
  int64_t width_;
};

/// The first `alone` matrices go to one thread each. All threads share each of the others, through `run`.
template <class T>
void batched_gemm(const BatchedGemm& op, int64_t alone, ThreadMemory& memory,
                  const std::function<void(const Gemm&)>& run) {
  const Gemm first = BlockColumns(op, 0).whole();
  const Tensor own = memory.rows(BlockedGemm<T>::floats_needed(first, shape_of(first)));
  in_parallel(alone, [&](Range matrices, int thread) HWY_ATTR {
    for (int64_t i = matrices.begin; i < matrices.end; ++i) {
      const BlockColumns columns(op, i);
      columns.for_each([&](const Gemm& part)
                           HWY_ATTR { BlockedGemm<T>(part, own.row<float>(thread)).run(); });
      columns.add<T>({0, first.out.rows});
      columns.mirror<T>(0, 1);
    }
  });
  for (int64_t i = alone; i < op.count; ++i) {
    const BlockColumns columns(op, i);
    columns.for_each(run);
    in_parallel(first.out.rows, [&](Range rows, int) HWY_ATTR { columns.add<T>(rows); });
    in_parallel(thread_count(),
                [&](Range, int thread) HWY_ATTR { columns.mirror<T>(thread, thread_count()); });
  }
}

}  // namespace heddle::HWY_NAMESPACE
