/// Vectors of floats over rows of either type and any length. Like every -inl file here, this is part of
/// cpu_kernels.cpp, which compiles it once for each instruction set.

namespace heddle::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr hn::RebindToUnsigned<decltype(floats)> words;
constexpr hn::Rebind<uint16_t, decltype(floats)> halves;
constexpr int64_t lanes = hn::MaxLanes(floats);
constexpr float lowest = std::numeric_limits<float>::lowest();

using Floats = hn::Vec<decltype(floats)>;
using Words = hn::Vec<decltype(words)>;

HWY_INLINE Floats all(float value) { return hn::Set(floats, value); }
HWY_INLINE float sum_of(Floats v) { return hn::GetLane(hn::SumOfLanes(floats, v)); }
HWY_INLINE float max_of(Floats v) { return hn::GetLane(hn::MaxOfLanes(floats, v)); }

/// exp(x) for x ≤ 0, within 3e-7 of it, and 0 below -88. Highway's Exp, which takes any x, is twice the work.
HWY_INLINE Floats exp_nonpositive(Floats x) {
  // Adding this rounds to a whole number n, and leaves the biased exponent of 2ⁿ in the lowest bits.
  const Floats magic = all(0x1.8p23F + 127);
  x = hn::Max(all(-88), x);
  const Floats shifted = hn::MulAdd(x, all(std::numbers::log2e_v<float>), magic);
  const Floats n = hn::Sub(shifted, magic);
  // x - n ln 2, with ln 2 in two parts so that the first multiplication is exact.
  const Floats rest = hn::NegMulAdd(n, all(-2.12194440e-4F), hn::NegMulAdd(n, all(0.693359375F), x));
  Floats series = all(1.0F / 720);
  HWY_UNROLL(6)
  for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, rest, all(term));
  }
  return hn::Mul(series, hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, shifted))));
}

HWY_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }

/// Only into the second-level cache.
HWY_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

HWY_INLINE Floats load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(Floats v, float* to) { hn::StoreU(v, floats, to); }

HWY_INLINE Floats load(const BFloat16* from) {
  return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, hn::LoadU(halves, &from->bits))));
}

/// Rounds to the nearest, ties to even. The NaNs that arithmetic makes stay NaNs.
HWY_INLINE void store(Floats v, BFloat16* to) {
  const Words bits = hn::BitCast(words, v);
  const Words odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const Words rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(words, 0x7FFF))));
  hn::StoreU(hn::TruncateTo(halves, rounded), halves, &to->bits);
}

/// Words of two bf16 numbers each. Ties round away from zero, which takes fewer instructions.
HWY_INLINE Floats rounded_pair(Floats first, Floats second) {
  const Words half = hn::Set(words, 0x8000);
  const Words low = hn::ShiftRight<16>(hn::Add(hn::BitCast(words, first), half));
  const Words high = hn::And(hn::Add(hn::BitCast(words, second), half), hn::Set(words, 0xFFFF0000));
  return hn::BitCast(floats, hn::Or(low, high));
}

#if HWY_TARGET == HWY_AVX3
/// A bf16 number on a CPU that has AVX512-BF16, whose instructions Highway 1.0 does not know.
struct NativeBFloat16 : BFloat16 {
  using BFloat16::BFloat16;
};

HWY_INLINE void store(Floats v, NativeBFloat16* to) {
  hn::Vec<decltype(halves)> rounded;
  asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(v.raw));
  hn::StoreU(rounded, halves, &to->bits);
}

/// sum + a₀ b₀ + a₁ b₁, where each lane of `a` and of `b` holds two bf16 numbers.
HWY_INLINE Floats multiply_add_pairs(Floats a, Floats b, Floats sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}
#endif

/// Turns the rows of a square of numbers into its columns.
HWY_INLINE void transpose([[maybe_unused]] Floats (&square)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  HWY_UNROLL(4)
  for (int64_t round = 1; round < lanes; round *= 2) {
    Floats dealt[lanes];
    HWY_UNROLL(8)
    for (int64_t i = 0; i < lanes / 2; ++i) {
      dealt[i] = hn::ConcatEven(floats, square[2 * i + 1], square[2 * i]);
      dealt[i + lanes / 2] = hn::ConcatOdd(floats, square[2 * i + 1], square[2 * i]);
    }
    HWY_UNROLL(16)
    for (int64_t i = 0; i < lanes; ++i) square[i] = dealt[i];
  }
#endif
}

/// A row, read and written a vector at a time. Past its end it reads zeros and writes nothing, so that every
/// element takes the same arithmetic wherever it lies.
template <class T>
class Row {
 public:
  HWY_INLINE Row(T* data, int64_t size) : data_(data), size_(size) {}
  HWY_INLINE Row(const Tensor& matrix, int64_t index) : Row(matrix.row<T>(index), matrix.cols) {}
  HWY_INLINE explicit Row(const Tensor& vector) : Row(vector.row<T>(0), vector.size()) {}

  HWY_INLINE Floats operator[](int64_t i) const {
    return HWY_LIKELY(i + lanes <= size_) ? load(data_ + i) : load_end(data_ + i, size_ - i);
  }

  HWY_INLINE void set(int64_t i, Floats v) const {
    HWY_LIKELY(i + lanes <= size_) ? store(v, data_ + i) : store_end(v, data_ + i, size_ - i);
  }

  HWY_INLINE void add(int64_t i, Floats v) const { set(i, hn::Add((*this)[i], v)); }

  /// `v`, with `outside` in the lanes that lie past the row's end when it stands at `i`.
  HWY_INLINE Floats trim(int64_t i, Floats v, float outside = 0) const {
    return HWY_LIKELY(i + lanes <= size_) ? v
                                          : hn::IfThenElse(hn::FirstN(floats, size_ - i), v, all(outside));
  }

  /// The bytes from element `i` on, as they are.
  HWY_INLINE Floats raw(int64_t i) const {
    constexpr int64_t count = sizeof(float) * lanes / sizeof(T);
    if (HWY_LIKELY(i + count <= size_)) return load_bytes(data_ + i);
    std::remove_const_t<T> padded[count] = {};
    std::copy_n(data_ + i, size_ - i, padded);
    return load_bytes(padded);
  }

  template <class U>
  HWY_INLINE void copy_to(const Row<U>& other) const {
    for (int64_t i = 0; i < size_; i += lanes) other.set(i, (*this)[i]);
  }

 private:
  HWY_INLINE static Floats load_bytes(const T* from) {
    Floats v;
    std::memcpy(&v.raw, from, sizeof(v.raw));
    return v;
  }

  HWY_NOINLINE static Floats load_end(const T* from, int64_t count) {
    std::remove_const_t<T> padded[lanes] = {};
    std::copy_n(from, std::min(count, lanes), padded);
    return load(padded);
  }

  HWY_NOINLINE static void store_end(Floats v, T* to, int64_t count) {
    T padded[lanes];
    store(v, padded);
    std::copy_n(padded, std::min(count, lanes), to);
  }

  T* data_;
  int64_t size_;
};

/// Adds the threads' partial sums to a vector, in the threads' order, unless it is left out.
inline void add_rows(const Tensor& partial_sums, const Tensor& vector) {
  if (!vector) return;
  const Row<float> total(vector);
  for (int64_t thread = 0; thread < partial_sums.rows; ++thread) {
    const Row<float> part(partial_sums, thread);
    for (int64_t i = 0; i < partial_sums.cols; i += lanes) total.add(i, part[i]);
  }
}

template <class From, class To>
void convert(const Tensor& from, const Tensor& to) {
  in_parallel(from.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) Row<From>(from, r).copy_to(Row<To>(to, r));
  });
}

}  // namespace heddle::HWY_NAMESPACE
