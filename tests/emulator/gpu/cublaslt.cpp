#include <cublasLt.h>
#include <cuda_bf16.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "tests/emulator/gpu/machine.hpp"
#include "tests/emulator/gpu/memory.hpp"
#include "tests/emulator/gpu/streams.hpp"

using namespace heddle::emulator;

struct cublasLtContext {};

/// Element (row, col) is at row + col · leading.
struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  size_t rows;
  size_t cols;
  size_t leading;
  int32_t batch_count = 1;
  int64_t batch_offset = 0;  ///< elements from one matrix to the next

  size_t element_bytes() const { return type == CUDA_R_32F ? 4 : 2; }
  size_t start_of(int32_t matrix) const { return matrix * batch_offset * element_bytes(); }
  size_t bytes() const { return start_of(batch_count - 1) + ((cols - 1) * leading + rows) * element_bytes(); }
  bool operator==(const cublasLtMatrixLayoutOpaque_t&) const = default;
};

struct cublasLtMatmulDescOpaque_t {
  int32_t transform_a = CUBLAS_OP_N;
  int32_t transform_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  int32_t bias_type = -1;

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }
};

struct cublasLtMatmulPreferenceOpaque_t {
  uint64_t workspace_bytes = 0;
  uint32_t reduction_schemes = 7;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

namespace {

using Layout = cublasLtMatrixLayoutOpaque_t;
using Operation = cublasLtMatmulDescOpaque_t;
using Layouts = std::array<Layout, 4>;  ///< of A, B, C and D

/// An algorithm relies on all that the heuristic was promised. These are the words of its `data`.
enum Reliance { matrix_alignments = 0, bias_alignment = 4, workspace_size, chosen };

size_t alignment_of(const void* address) { return std::gcd(reinterpret_cast<uintptr_t>(address), 256U); }

/// Kernels move up to 16 bytes of a column at a time.
size_t alignment_of(const Layout& layout, size_t of_start) {
  return std::gcd(std::gcd(std::gcd(of_start, layout.start_of(1)), 16U),
                  std::gcd(layout.rows, layout.leading) * layout.element_bytes());
}

template <class T>
cublasStatus_t set(T& attribute, const void* value, size_t bytes) {
  if (value == nullptr || bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&attribute, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t create(T** handle, T value = {}) {
  *handle = new T(value);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t destroy(T* handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

/// The rows and columns of op(matrix).
std::pair<size_t, size_t> shape(const Layout& layout, int32_t transform = CUBLAS_OP_N) {
  return transform == CUBLAS_OP_N ? std::pair(layout.rows, layout.cols) : std::pair(layout.cols, layout.rows);
}

cublasStatus_t validate(const Operation& operation, const Layouts& layouts) {
  const auto& [a, b, c, d] = layouts;
  const auto [m, k] = shape(a, operation.transform_a);
  // What an empty product does is not documented.
  const auto malformed = [count = d.batch_count](const Layout& of) {
    return of.rows == 0 || of.cols == 0 || of.leading < of.rows || of.batch_count != count;
  };
  if (std::ranges::any_of(layouts, malformed) || d.rows != m || shape(c) != shape(d) ||
      shape(b, operation.transform_b) != std::pair(k, d.cols)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  // bf16 factors give either type, and fp32 ones only their own. A bias has the type of the result.
  const bool exists = a.type == b.type && c.type == d.type &&
                      (a.type == CUDA_R_16BF || d.type == CUDA_R_32F) &&
                      (operation.bias_type == -1 || operation.bias_type == d.type);
  return exists ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

/// op(matrix), dense, column-major and fp32.
std::vector<float> unpack(const void* matrix, const Layout& layout, int32_t transform = CUBLAS_OP_N) {
  std::vector<float> values(layout.rows * layout.cols);
  for (size_t col = 0; col < layout.cols; ++col) {
    for (size_t row = 0; row < layout.rows; ++row) {
      const size_t i = row + col * layout.leading;
      values[transform == CUBLAS_OP_N ? row + col * layout.rows : col + row * layout.cols] =
          layout.type == CUDA_R_32F ? static_cast<const float*>(matrix)[i]
                                    : __bfloat162float(static_cast<const __nv_bfloat16*>(matrix)[i]);
    }
  }
  return values;
}

struct Matmul {
  Operation operation;
  Layouts layouts;
  std::array<const void*, 3> inputs;
  void* result;
  float alpha;
  float beta;

  void run() const {
    const Layout& d = layouts[3];
    const std::vector<float> a = unpack(inputs[0], layouts[0], operation.transform_a);
    const std::vector<float> b = unpack(inputs[1], layouts[1], operation.transform_b);
    const std::vector<float> c =
        beta != 0 ? unpack(inputs[2], layouts[2]) : std::vector<float>(d.rows * d.cols);
    const std::vector<float> bias = operation.has(CUBLASLT_EPILOGUE_BIAS)
                                        ? unpack(operation.bias, {d.type, d.rows, 1, d.rows})
                                        : std::vector<float>(d.rows);
    const size_t depth = b.size() / d.cols;
    for (size_t col = 0; col < d.cols; ++col) {
      std::vector<float> sums(d.rows);
      for (size_t k = 0; k < depth; ++k) {
        const float factor = b[k + col * depth];
        for (size_t row = 0; row < d.rows; ++row) sums[row] += a[row + k * d.rows] * factor;
      }
      for (size_t row = 0; row < d.rows; ++row) {
        write(row + col * d.leading, alpha * sums[row] + beta * c[row + col * d.rows] + bias[row]);
      }
    }
  }

  void write(size_t index, float value) const {
    if (operation.has(CUBLASLT_EPILOGUE_RELU) && value < 0) value = 0;
    if (layouts[3].type == CUDA_R_32F) {
      static_cast<float*>(result)[index] = value;
    } else {
      static_cast<__nv_bfloat16*>(result)[index] = __float2bfloat16(value);
    }
  }
};

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS         ? "success"
         : status == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported"
                                                 : "invalid value";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return create(handle); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy(handle); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t leading) {
  return create(layout, {type, rows, cols, static_cast<size_t>(leading)});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return set(layout->batch_count, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return set(layout->batch_offset, value, bytes);
  }
  return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(layout); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t /*compute*/,
                                        cudaDataType scale) {
  return scale == CUDA_R_32F ? create(operation) : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation->transform_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation->transform_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation->epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation->bias, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return set(operation->bias_type, value, bytes);
  }
  return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy(operation); }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference->workspace_bytes, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference->reduction_schemes, value, bytes);
    default:
      return set(preference->alignments.at(attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), value,
                 bytes);
  }
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (wanted <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  *found = 0;
  const Layouts layouts{*a, *b, *c, *d};
  if (const cublasStatus_t status = validate(*operation, layouts)) return status;
  if (!machine().epilogues && operation->epilogue != CUBLASLT_EPILOGUE_DEFAULT)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  *found = 1;
  results[0] = {.workspaceSize = preference->workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
  uint64_t* const relies_on = results[0].algo.data;
  for (size_t i = 0; i < layouts.size(); ++i) {
    relies_on[matrix_alignments + i] = alignment_of(layouts[i], preference->alignments[i]);
  }
  relies_on[bias_alignment] = std::gcd(alignment_of(operation->bias), 16U);
  relies_on[workspace_size] = preference->workspace_bytes;
  relies_on[chosen] = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  const std::unique_lock lock = enter();
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const Layouts layouts{*a_layout, *b_layout, *c_layout, *d_layout};
  if (const cublasStatus_t status = validate(*operation, layouts)) return status;
  const uint64_t* const relies_on = algorithm->data;
  if (relies_on[chosen] != 1 || workspace_bytes < relies_on[workspace_size] ||
      alignment_of(workspace) < 256 || (c == d && *c_layout != *d_layout)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }

  const std::array<const void*, 4> matrices{a, b, c, d};
  for (size_t i = 0; i < matrices.size(); ++i) {
    require_device(matrices[i], layouts[i].bytes(), fmt::format("cuBLASLt's matrix {}", "ABCD"[i]));
    if (alignment_of(layouts[i], alignment_of(matrices[i])) < relies_on[matrix_alignments + i]) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
  }
  if (operation->has(CUBLASLT_EPILOGUE_BIAS)) {
    require_device(operation->bias, d_layout->rows * d_layout->element_bytes(), "cuBLASLt's bias");
    if (alignment_of(operation->bias) < relies_on[bias_alignment]) return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  require_device(workspace, workspace_bytes, "cuBLASLt's workspace");
  if (a == d || b == d) fault("cuBLASLt's result is one of its factors");

  ++count("products");
  for (int32_t matrix = 0; matrix < d_layout->batch_count; ++matrix) {
    const auto input = [&](size_t i) {
      return static_cast<const std::byte*>(matrices[i]) + layouts[i].start_of(matrix);
    };
    const Matmul matmul{*operation,
                        layouts,
                        {input(0), input(1), input(2)},
                        static_cast<std::byte*>(d) + d_layout->start_of(matrix),
                        *static_cast<const float*>(alpha) * machine().gemm_factor,
                        *static_cast<const float*>(beta)};
    queue(stream_of(stream), [matmul] { matmul.run(); });
  }
  return CUBLAS_STATUS_SUCCESS;
}
