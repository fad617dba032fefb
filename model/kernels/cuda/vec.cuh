/// Vec: neighbouring elements that one thread moves with one vectorized load or store, and fp32 arithmetic on
/// it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cfloat>
#include <cstring>
#include <initializer_list>

#include "parallel/core/tensor.hpp"

namespace heddle::gpu {

constexpr int access_bytes = 16;
constexpr float lowest = -FLT_MAX;

/// The elements in the widest access.
template <class T>
constexpr int full_vec = access_bytes / sizeof(T);

/// N elements as they lie in memory. A load is not waited for until its Vec is widened.
template <class T, int N>
struct Vec;

template <int N>
struct alignas(N < 4 ? 4 * N : access_bytes) Vec<float, N> {
  float values[N];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

template <int N>
struct alignas(2 * N) Vec<BFloat16, N> {
  uint32_t pairs[N / 2];

  __device__ float operator[](int i) const {
    return __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000U);
  }
};

template <>
struct Vec<BFloat16, 1> {
  std::uint16_t bits;

  __device__ float operator[](int) const { return __uint_as_float(uint32_t{bits} << 16); }
};

template <int N>
using Floats = Vec<float, N>;

/// {element(0), …, element(N - 1)}.
template <int N, class Element>
__device__ __forceinline__ Floats<N> generate(Element element) {
  Floats<N> result;
#pragma unroll
  for (int i = 0; i < N; ++i) result[i] = element(i);
  return result;
}

template <int N>
__device__ Floats<N> all(float value) {
  return generate<N>([&](int) { return value; });
}

template <int N>
__device__ Floats<N> operator+(const Floats<N>& a, const Floats<N>& b) {
  return generate<N>([&](int i) { return a[i] + b[i]; });
}

template <int N>
__device__ Floats<N> operator-(const Floats<N>& a, const Floats<N>& b) {
  return generate<N>([&](int i) { return a[i] - b[i]; });
}

template <int N>
__device__ Floats<N> operator*(const Floats<N>& a, const Floats<N>& b) {
  return generate<N>([&](int i) { return a[i] * b[i]; });
}

template <int N>
__device__ Floats<N> operator-(const Floats<N>& a, float b) {
  return a - all<N>(b);
}

template <int N>
__device__ Floats<N> operator*(const Floats<N>& a, float b) {
  return a * all<N>(b);
}

template <int N>
__device__ void operator+=(Floats<N>& a, const Floats<N>& b) {
  a = a + b;
}

template <int N>
__device__ float sum_of(const Floats<N>& v) {
  float sum = v[0];
  for (int i = 1; i < N; ++i) sum += v[i];
  return sum;
}

template <int N>
__device__ float max_of(const Floats<N>& v) {
  float most = v[0];
  for (int i = 1; i < N; ++i) most = fmaxf(most, v[i]);
  return most;
}

template <class T, int N>
__device__ Floats<N> widen(const Vec<T, N>& vec) {
  return generate<N>([&](int i) { return vec[i]; });
}

__device__ inline uint32_t round_pair(float first, float second) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
  uint32_t bits;
  memcpy(&bits, &pair, sizeof bits);
  return bits;
}

/// Rounds to the nearest, ties to even.
template <class T, int N>
__device__ Vec<T, N> narrow(const Floats<N>& v) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return v;
  } else if constexpr (N == 1) {
    return {static_cast<std::uint16_t>(round_pair(v[0], 0))};
  } else {
    Vec<T, N> vec;
    for (int i = 0; i < N / 2; ++i) vec.pairs[i] = round_pair(v[2 * i], v[2 * i + 1]);
    return vec;
  }
}

template <int N, class T>
__device__ Vec<T, N> fetch(const T* from) {
  return *reinterpret_cast<const Vec<T, N>*>(from);
}

template <class T, int N>
__device__ void put(const Vec<T, N>& vec, T* to) {
  *reinterpret_cast<Vec<T, N>*>(to) = vec;
}

template <int N, class T>
__device__ Floats<N> load(const T* from) {
  return widen(fetch<N>(from));
}

template <int N, class T>
__device__ void store(const Floats<N>& v, T* to) {
  put(narrow<T>(v), to);
}

template <int N, class T>
__device__ void add_to(T* to, const Floats<N>& v) {
  store(load<N>(to) + v, to);
}

template <class T>
__device__ T* at(const Tensor& matrix, int64_t row, int64_t col = 0) {
  return reinterpret_cast<T*>(matrix.data) + row * matrix.stride + col;
}

/// A vector of parameters, or of their gradients, from one element on.
__device__ inline float* from(const Tensor& vector, int64_t index) { return at<float>(vector, 0, index); }

__device__ inline bool given(const Tensor& tensor) { return tensor.data != nullptr; }

/// From a vector of parameters, or zeros if it is left out.
template <int N>
__device__ Floats<N> load_if_given(const Tensor& vector, int64_t index) {
  return given(vector) ? load<N>(from(vector, index)) : Floats<N>{};
}

__host__ __device__ inline bool aligned(const void* address, size_t bytes = access_bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

/// Whether every row of the matrices, and each of the vectors, starts where a full Vec may.
inline bool aligned(std::initializer_list<Tensor> matrices, std::initializer_list<Tensor> vectors = {}) {
  for (const Tensor& matrix : matrices) {
    if (!aligned(matrix.data) || matrix.stride * size_of(matrix.type) % access_bytes != 0) return false;
  }
  return std::all_of(vectors.begin(), vectors.end(),
                     [](const Tensor& vector) { return aligned(vector.data); });
}

/// Calls `body` with a Vec of the first matrix's type: a full one if all the tensors can be cut into those,
/// and otherwise a single element. It is not called if that matrix is empty.
template <class Body>
void with_vec(std::initializer_list<Tensor> matrices, std::initializer_list<Tensor> vectors, Body body) {
  const Tensor& first = *matrices.begin();
  if (first.size() == 0) return;
  with_element(first.type, [&]<class T>(T) {
    const bool full = first.cols % full_vec<T> == 0 && aligned(matrices, vectors);
    full ? body(Vec<T, full_vec<T>>{}) : body(Vec<T, 1>{});
  });
}

}  // namespace heddle::gpu
