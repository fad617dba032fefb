/// Dropout masks, a vector at a time: the same bits as Random::bits gives.

namespace heddle::HWY_NAMESPACE {

/// The alignment is spelled out for std::allocator, which is compiled for the oldest CPU: GCC tells it 16
/// bytes.
class alignas(sizeof(Words)) Mask {
 public:
  /// Lane i draws feature i of one token.
  HWY_INLINE static Mask along_features(const Dropout& dropout, std::span<const Token> tokens, int64_t row) {
    const uint64_t key = dropout.threshold == 0 ? 0 : dropout.of(tokens[row]).key();
    const Words steps = hn::Mul(hn::Iota(words, 0), hn::Set(words, Random::counter_step));
    return {dropout, hn::Add(hn::Set(words, static_cast<uint32_t>(key)), steps), hn::Set(words, key >> 32)};
  }

  /// Lane i draws for token i.
  HWY_INLINE static Mask along_tokens(const Dropout& dropout, std::span<const Token> tokens) {
    uint32_t low[lanes] = {};
    uint32_t high[lanes] = {};
    for (size_t i = 0; dropout.threshold != 0 && i < tokens.size(); ++i) {
      const uint64_t key = dropout.of(tokens[i]).key();
      low[i] = static_cast<uint32_t>(key);
      high[i] = static_cast<uint32_t>(key >> 32);
    }
    return {dropout, hn::LoadU(words, low), hn::LoadU(words, high)};
  }

  /// dropout(v), with each lane's draw moved on by `draw`.
  HWY_INLINE Floats operator()(int64_t draw, Floats v) const {
    if (threshold_ == 0) return v;
    Words x = hn::Add(low_, hn::Set(words, static_cast<uint32_t>(draw) * Random::counter_step));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(words, Random::first_multiplier));
    x = hn::Xor(x, high_);
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(words, Random::second_multiplier));
    x = hn::Xor(x, hn::ShiftRight<16>(x));
    return hn::IfThenZeroElse(hn::RebindMask(floats, hn::Lt(x, hn::Set(words, threshold_))),
                              hn::Mul(v, all(scale_)));
  }

 private:
  HWY_INLINE Mask(const Dropout& dropout, Words low, Words high)
      : low_(low), high_(high), threshold_(dropout.threshold), scale_(dropout.scale) {}

  Words low_;
  Words high_;
  uint32_t threshold_;
  float scale_;
};

template <class T>
void drop(const ApplyDropout& op) {
  in_parallel(op.x.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Row<T> x(op.x, r);
      const Row<T> out(op.out, r);
      const Mask dropout = Mask::along_features(op.dropout, op.tokens, r);
      for (int64_t i = 0; i < op.x.cols; i += lanes)
        out.set(i, dropout(op.first_feature + i, hn::Mul(x[i], all(op.scale))));
    }
  });
}

}  // namespace heddle::HWY_NAMESPACE
