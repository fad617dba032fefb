/// The LSTM's recurrence. Each thread has a range of the units, and so keeps its part of the weights in its
/// own cache. The threads meet once in each time step.

namespace heddle::HWY_NAMESPACE {

/// What one thread has of an Lstm call, forward or backward.
template <class T>
class LstmUnits {
 public:
  /// The gates of so many sentences are computed while their sums are in the cache.
  static constexpr int64_t group = 8 * tile_height;

  static Range units_of(const Lstm& op, int64_t thread) {
    const int64_t units = op.out.cols;
    return intersect(split(divide_up(units, tile_width), thread_count(), thread).scaled(tile_width),
                     {0, units});
  }

  /// The most units that a thread has, in whole tiles.
  static int64_t widest(const Lstm& op) {
    return divide_up(divide_up(op.out.cols, tile_width), thread_count()) * tile_width;
  }

  LstmUnits(const Lstm& op, const TimeSteps& steps, int thread)
      : op_(op), steps_(steps), own_(units_of(op, thread)) {}

  bool idle() const { return own_.empty(); }

 protected:
  static Tensor matrix_at(float* data, int64_t rows, int64_t cols) {
    return {reinterpret_cast<std::byte*>(data), DType::fp32, rows, cols};
  }

  /// This thread's units in a row. In the gates, `part` picks one of the four.
  template <class U = T>
  HWY_INLINE Row<U> own(const Tensor& matrix, int64_t row, int64_t part = 0) const {
    return {matrix.row<U>(row) + part * op_.out.cols + own_.begin, own_.size()};
  }

  HWY_INLINE Floats initial(const Tensor& state, int64_t sentence, int64_t unit) const {
    const int64_t span = steps_.span_of(sentence);
    return span < state.rows ? get<T>(state, span, own_.begin + unit) : all(0);
  }

  HWY_INLINE Floats cell_before(int64_t step, int64_t sentence, int64_t unit) const {
    return step > 0 ? own<float>(op_.cells, steps_.rows(step - 1)[sentence])[unit]
                    : initial(op_.initial_cell, sentence, unit);
  }

  /// Those of a step's rows that belong to the group from sentence `first` on.
  std::span<const int64_t> rows_of_group(int64_t step, int64_t first) const {
    const std::span rows = steps_.rows(step);
    return first < std::ssize(rows) ? rows.subspan(first, std::min(group, std::ssize(rows) - first))
                                    : rows.first(0);
  }

  const Lstm& op_;
  const TimeSteps& steps_;
  Range own_;
};

template <class T>
class LstmForward : public LstmUnits<T> {
  using Base = LstmUnits<T>;
  using Base::group, Base::op_, Base::own_, Base::steps_;

 public:
  static int64_t floats_needed(const Lstm& op) { return 4 * (group * Base::widest(op) + gemm_floats(op)); }

  LstmForward(const Lstm& op, const TimeSteps& steps, int thread, float* memory)
      : Base(op, steps, thread),
        sums_(Base::matrix_at(memory, 4 * group, Base::widest(op))),
        packed_(memory + sums_.size()) {}

  void begin() const {
    for (int64_t gate = 0; gate < 4; ++gate) gemm_of(gate).pack();
    const std::span rows = steps_.rows(0);
    for (int64_t sentence = 0; sentence < std::ssize(rows); ++sentence) {
      const Row<T> previous = this->own(op_.previous, rows[sentence]);
      for (int64_t u = 0; u < own_.size(); u += lanes)
        previous.set(u, this->initial(op_.initial_hidden, sentence, u));
    }
  }

  void run(int64_t step) const {
    for (int64_t first = 0; first < std::ssize(steps_.rows(step)); first += group) {
      const std::span rows = this->rows_of_group(step, first);
      for (int64_t gate = 0; gate < 4; ++gate)
        gemm_of(gate).multiply(op_.previous, rows, sums_.slice_rows(Range{gate, gate + 1}.scaled(group)));
      for (int64_t i = 0; i < std::ssize(rows); ++i) update(step, first + i);
    }
  }

 private:
  static int64_t gemm_floats(const Lstm& op) {
    return StepGemm<T>::floats_needed(op.out.cols, Base::widest(op));
  }

  StepGemm<T> gemm_of(int64_t gate) const {
    return {op_.weight.slice_rows(own_.shifted(gate * op_.out.cols)), /*transposed=*/true,
            packed_ + gate * gemm_floats(op_)};
  }

  void update(int64_t step, int64_t sentence) const {
    const int64_t row = steps_.rows(step)[sentence];
    for (int64_t gate = 0; gate < 4; ++gate) {
      const Row<T> values = this->own(op_.gates, row, gate);
      const Row<float> sums(sums_.row<float>(gate * group + sentence % group), own_.size());
      const Floats bias = all(gate == 1 ? Lstm::forget_bias : 0);
      for (int64_t u = 0; u < own_.size(); u += lanes) {
        const Floats sum = hn::Add(hn::Add(values[u], sums[u]), bias);
        values.set(u, gate == 2 ? activated(Activation::tanh, sum) : logistic(sum).cdf);
      }
    }
    const auto gate = [&](int64_t index) HWY_ATTR { return this->own(op_.gates, row, index); };
    const Row<T> input = gate(0), forget = gate(1), candidate = gate(2), output = gate(3);
    const Row<float> cells = this->template own<float>(op_.cells, row);
    const Row<T> out = this->own(op_.out, row);
    for (int64_t u = 0; u < own_.size(); u += lanes) {
      const Floats cell =
          hn::MulAdd(forget[u], this->cell_before(step, sentence, u), hn::Mul(input[u], candidate[u]));
      cells.set(u, cell);
      out.set(u, hn::Mul(output[u], activated(Activation::tanh, cell)));
    }
    if (const std::span next = steps_.rows(step + 1); sentence < std::ssize(next))
      out.copy_to(this->own(op_.previous, next[sentence]));
  }

  Tensor sums_;  ///< a group's rows for each gate in turn
  float* packed_;
};

template <class T>
class LstmBackward : public LstmUnits<T> {
  using Base = LstmUnits<T>;
  using Base::group, Base::op_, Base::own_, Base::steps_;

 public:
  static int64_t floats_needed(const Lstm& op) {
    return (group + std::ssize(op.spans)) * Base::widest(op) +
           StepGemm<T>::floats_needed(op.gates.cols, Base::widest(op));
  }

  LstmBackward(const LstmGradient& op, const TimeSteps& steps, int thread, float* memory)
      : Base(op.forward, steps, thread),
        gradient_(op),
        d_hidden_(Base::matrix_at(memory, group, Base::widest(op_))),
        d_cells_(Base::matrix_at(memory + d_hidden_.size(), std::ssize(op_.spans), d_hidden_.cols)),
        gemm_(op_.weight.slice_cols(own_), /*transposed=*/false, d_cells_.row<float>(d_cells_.rows)) {}

  void begin() const {
    gemm_.pack();
    std::fill_n(d_cells_.row<float>(0), d_cells_.size(), 0.0F);
  }

  void run(int64_t step) const {
    for (int64_t first = 0; first < std::ssize(steps_.rows(step)); first += group) {
      multiply(step + 1, first);
      for (int64_t i = 0; i < std::ssize(this->rows_of_group(step, first)); ++i) update(step, first + i);
    }
  }

  void write_initial_gradients() const {
    for (int64_t sentence = 0; sentence < d_cells_.rows; ++sentence) {
      if (sentence % group == 0) multiply(0, sentence);
      const int64_t span = steps_.span_of(sentence);
      if (span >= gradient_.d_initial_hidden.rows) continue;
      carried(d_hidden_, sentence % group).copy_to(this->own(gradient_.d_initial_hidden, span));
      carried(d_cells_, sentence).copy_to(this->own(gradient_.d_initial_cell, span));
    }
  }

 private:
  HWY_INLINE Row<float> carried(const Tensor& matrix, int64_t row) const {
    return {matrix.row<float>(row), own_.size()};
  }

  /// Sets the gradient of the hidden state that a group's sentences begin this step with.
  void multiply(int64_t step, int64_t first) const {
    const std::span rows = this->rows_of_group(step, first);
    gemm_.multiply(op_.gates, rows, d_hidden_);
    std::fill(d_hidden_.row<float>(std::ssize(rows)),
              d_hidden_.row<float>(std::min(group, d_cells_.rows - first)), 0.0F);
  }

  void update(int64_t step, int64_t sentence) const {
    const int64_t row = steps_.rows(step)[sentence];
    const auto gate = [&](int64_t index) HWY_ATTR { return this->own(op_.gates, row, index); };
    const Row<T> input = gate(0), forget = gate(1), candidate = gate(2), output = gate(3);
    const Row<float> cells = this->template own<float>(op_.cells, row);
    const Row<T> d_out = this->own(gradient_.d_out, row);
    const Row<float> d_hiddens = carried(d_hidden_, sentence % group);
    const Row<float> d_cells = carried(d_cells_, sentence);
    for (int64_t u = 0; u < own_.size(); u += lanes) {
      const Floats i = input[u], f = forget[u], g = candidate[u], o = output[u];
      const Floats squashed = activated(Activation::tanh, cells[u]);
      const Floats d_hidden = hn::Add(d_out[u], d_hiddens[u]);
      const Floats d_cell = hn::MulAdd(hn::Mul(d_hidden, o), tanh_slope(squashed), d_cells[u]);
      input.set(u, hn::Mul(hn::Mul(d_cell, g), logistic_slope(i)));
      forget.set(u, hn::Mul(hn::Mul(d_cell, this->cell_before(step, sentence, u)), logistic_slope(f)));
      candidate.set(u, hn::Mul(hn::Mul(d_cell, i), tanh_slope(g)));
      output.set(u, hn::Mul(hn::Mul(d_hidden, squashed), logistic_slope(o)));
      d_cells.set(u, hn::Mul(d_cell, f));
    }
  }

  const LstmGradient& gradient_;
  Tensor d_hidden_;  ///< from the next step, for a group's sentences
  Tensor d_cells_;   ///< from the next step, for all sentences
  StepGemm<T> gemm_;
};

/// Calls `body` with the Pass of each thread that has units.
template <class Pass, class Call, class Body>
void for_lstm_units(const Call& op, const TimeSteps& steps, const Tensor& memory, Body body) {
  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    const Pass pass(op, steps, thread, memory.row<float>(thread));
    if (!pass.idle()) body(pass);
  });
}

template <class T>
void lstm(const Lstm& op, ThreadMemory& memory) {
  using Pass = LstmForward<T>;
  if (op.out.rows == 0) return;
  const TimeSteps steps(op.spans, op.reverse);
  const Tensor own = memory.rows(Pass::floats_needed(op));
  for_lstm_units<Pass>(op, steps, own, [](const Pass& pass) { pass.begin(); });
  for (int64_t step = 0; step < steps.count(); ++step)
    for_lstm_units<Pass>(op, steps, own, [=](const Pass& pass) { pass.run(step); });
}

template <class T>
void lstm_gradient(const LstmGradient& op, ThreadMemory& memory) {
  using Pass = LstmBackward<T>;
  const TimeSteps steps(op.forward.spans, op.forward.reverse);
  const Tensor own = memory.rows(Pass::floats_needed(op.forward));
  for_lstm_units<Pass>(op, steps, own, [](const Pass& pass) { pass.begin(); });
  for (int64_t step = steps.count() - 1; step >= 0; --step)
    for_lstm_units<Pass>(op, steps, own, [=](const Pass& pass) { pass.run(step); });
  if (op.d_initial_hidden.rows > 0)
    for_lstm_units<Pass>(op, steps, own, [](const Pass& pass) { pass.write_initial_gradients(); });
}

}  // namespace heddle::HWY_NAMESPACE
