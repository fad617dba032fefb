/// Stands in for nvcuda::wmma, for 16 x 16 x 16 products of bf16 with float accumulators.
#pragma once

#include <type_traits>

#include "cuda_bf16.h"
#include "tests/emulator/gpu/warps.hpp"

namespace nvcuda::wmma {

namespace emulator = heddle::emulator;

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;

enum layout_t { mem_row_major, mem_col_major };

template <class Use, int m, int n, int k, class T, class Layout = void>
struct fragment {
  static constexpr bool sums = std::is_same_v<Use, accumulator>;
  static_assert(m == emulator::tile_side && n == m && k == m);
  static_assert(std::is_same_v<T, std::conditional_t<sums, float, __nv_bfloat16>>);
  static_assert(std::is_void_v<Layout> == sums);

  static constexpr int num_elements = emulator::fragment_size;
  T x[num_elements];
};

template <class Use, class T, class Layout = void>
using Fragment = fragment<Use, 16, 16, 16, T, Layout>;

template <class Use, class T, class Layout>
void fill_fragment(Fragment<Use, T, Layout>& to, const std::type_identity_t<T>& value) {
  for (T& element : to.x) element = value;
}

template <class Use, class Layout>
void load_matrix_sync(Fragment<Use, __nv_bfloat16, Layout>& to, const __nv_bfloat16* from, unsigned stride,
                      emulator::Site site = emulator::Site::here()) {
  emulator::load_fragment(site, std::is_same_v<Use, matrix_a> ? emulator::Operand::a : emulator::Operand::b,
                          to.x, {from, stride, std::is_same_v<Layout, row_major>, sizeof *from});
}

inline void load_matrix_sync(Fragment<accumulator, float>& to, const float* from, unsigned stride,
                             layout_t layout, emulator::Site site = emulator::Site::here()) {
  emulator::load_fragment(site, emulator::Operand::accumulator, to.x,
                          {from, stride, layout == mem_row_major, sizeof *from});
}

inline void store_matrix_sync(float* to, const Fragment<accumulator, float>& from, unsigned stride,
                              layout_t layout, emulator::Site site = emulator::Site::here()) {
  emulator::store_fragment(site, from.x, {to, stride, layout == mem_row_major, sizeof *to});
}

template <class LayoutA, class LayoutB>
void mma_sync(Fragment<accumulator, float>& d, const Fragment<matrix_a, __nv_bfloat16, LayoutA>& a,
              const Fragment<matrix_b, __nv_bfloat16, LayoutB>& b, const Fragment<accumulator, float>& c,
              emulator::Site site = emulator::Site::here()) {
  emulator::multiply_fragments(site, d.x, a.x, b.x, c.x);
}

}  // namespace nvcuda::wmma
