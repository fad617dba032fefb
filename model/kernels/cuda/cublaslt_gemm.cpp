#include "model/kernels/cuda/cublaslt_gemm.hpp"

#include <cublasLt.h>

#include <map>

#include "model/kernels/cuda/calls.hpp"
#include "parallel/core/messages.hpp"

// cuBLASLt's matrices are column-major, so it sees each of ours transposed, and is asked for outᵀ = bᵀ aᵀ:
// its A is our b and its B our a. Its bias runs down a column of outᵀ, which is along a row of ours.

namespace heddle {

namespace {

/// What NVIDIA advises for Hopper. It affects the choice of kernel, so it must not depend on the free memory.
constexpr uint64_t workspace_bytes = uint64_t{32} << 20;
constexpr int64_t longest_bias = int64_t{1} << 20;
constexpr size_t most_plans = 16384;

using Handle = Owned<cublasLtHandle_t, cublasLtDestroy>;
using Operation = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using Matrix = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error("cuBLASLt failed: {}; CUBLASLT_LOG_LEVEL=1 tells more", cublasLtGetStatusString(status));
}

template <class Owner, class Create, class... Arguments>
Owner create(Create function, Arguments... arguments) {
  typename Owner::pointer handle{};
  check(function(&handle, arguments...));
  return Owner(handle);
}

/// Each attribute has a type of its own, which the caller must name.
template <class T>
void set(const Operation& operation, cublasLtMatmulDescAttributes_t attribute,
         std::type_identity_t<T> value) {
  check(cublasLtMatmulDescSetAttribute(operation.get(), attribute, &value, sizeof(T)));
}

template <class T>
void set(const Preference& preference, cublasLtMatmulPreferenceAttributes_t attribute,
         std::type_identity_t<T> value) {
  check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof(T)));
}

template <class T>
void set(const Matrix& matrix, cublasLtMatrixLayoutAttribute_t attribute, std::type_identity_t<T> value) {
  check(cublasLtMatrixLayoutSetAttribute(matrix.get(), attribute, &value, sizeof(T)));
}

/// A GEMM as cuBLASLt takes it: out = alpha · a b + beta · c, for each of `count` matrices. `c` is like
/// `out`.
struct Matmul : Gemm {
  Tensor c;
  int32_t count = 1;
  float alpha = 1;
  float beta = 0;
};

/// In bytes. A view may start anywhere in its buffer.
uint32_t alignment_of(const Tensor& tensor) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) | alignment;
  return static_cast<uint32_t>(address & -address);
}

/// The tensor is the first of `count` matrices that follow each other.
Matrix transposed(const Tensor& tensor, int32_t count) {
  auto matrix =
      create<Matrix>(cublasLtMatrixLayoutCreate, tensor.type == DType::fp32 ? CUDA_R_32F : CUDA_R_16BF,
                     tensor.cols, tensor.rows, tensor.stride);
  if (count == 1) return matrix;
  set<int32_t>(matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
  set<int64_t>(matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, tensor.rows * tensor.stride);
  return matrix;
}

Operation describe(const Gemm& gemm) {
  // Unlike the _FAST_ types, this one rounds no fp32 operand to TF32.
  auto operation = create<Operation>(cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA, gemm.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB, gemm.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
  const auto with_bias = gemm.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  const auto without = gemm.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
  set<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, gemm.bias ? with_bias : without);
  return operation;
}

Preference preference_for(const Matmul& gemm) {
  auto preference = create<Preference>(cublasLtMatmulPreferenceCreate);
  set<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  // Split-K must keep its partial sums in fp32, and add them in a kernel of their own.
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm.b));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm.a));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm.c));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm.out));
  return preference;
}

/// All that a plan depends on. A bias is always fully aligned.
auto signature(const Matmul& p) {
  return std::tuple(p.out.rows, p.out.cols, p.a.rows, p.a.cols, p.a.stride, p.b.stride, p.out.stride,
                    p.a.type, p.out.type, p.transpose_a, p.transpose_b, static_cast<bool>(p.bias), p.relu,
                    alignment_of(p.a), alignment_of(p.b), alignment_of(p.c), alignment_of(p.out), p.count);
}

struct Plan {
  Plan(const Handle& handle, const Matmul& gemm)
      : operation(describe(gemm)),
        a(transposed(gemm.a, gemm.count)),
        b(transposed(gemm.b, gemm.count)),
        out(transposed(gemm.out, gemm.count)) {
    bind_bias(gemm);
    int count = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle.get(), operation.get(), b.get(), a.get(), out.get(), out.get(),
                                       preference_for(gemm).get(), 1, &choice, &count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
    found = count > 0 && choice.state == CUBLAS_STATUS_SUCCESS;
  }

  void bind_bias(const Gemm& gemm) const {
    if (gemm.bias) set<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias.data);
  }

  Operation operation;
  Matrix a;
  Matrix b;
  Matrix out;
  cublasLtMatmulHeuristicResult_t choice{};
  bool found = false;
};

constexpr Purpose purpose{"cuBLASLt's workspace", "free the GPU, or start fewer ranks on it"};

}  // namespace

struct CublasLtGemm::Library {
  Library(CudaDevice& gpu, const gpu::Launcher& kernels) : device(gpu), launcher(kernels) {}

  /// cuBLASLt promises a bias only of the result's type.
  Tensor suitable_bias(const Gemm& gemm) {
    const Tensor& bias = gemm.bias;
    if (bias.type == gemm.out.type && bias.dense() && alignment_of(bias) == alignment) return bias;
    const Tensor converted{bias_memory.get(), gemm.out.type, gemm.out.cols, 1};
    if (converted.rows > longest_bias) {
      throw Error("a layer has {} outputs on one GPU, and at most {} fit", converted.rows, longest_bias);
    }
    gpu::run(Convert{bias, converted}, launcher);
    return converted;
  }

  /// False if cuBLASLt has no kernel for it.
  bool try_to_run(const Matmul& call) {
    if (plans.size() == most_plans) plans.clear();
    const Plan& plan = plans.try_emplace(signature(call), handle, call).first->second;
    if (!plan.found) return false;
    plan.bind_bias(call);
    check(cublasLtMatmul(handle.get(), plan.operation.get(), &call.alpha, call.b.data, plan.b.get(),
                         call.a.data, plan.a.get(), &call.beta, call.c.data, plan.out.get(), call.out.data,
                         plan.out.get(), &plan.choice.algo, workspace.get(), workspace_bytes,
                         device.stream()));
    return true;
  }

  void run(const Matmul& call) {
    if (try_to_run(call)) return;
    throw Error("cuBLASLt has no kernel for operands of {} x {} and {} x {}; CUBLASLT_LOG_LEVEL=3 tells why",
                call.a.rows, call.a.cols, call.b.rows, call.b.cols);
  }

  CudaDevice& device;
  const gpu::Launcher& launcher;
  Buffer workspace = device.allocate(workspace_bytes, purpose);
  Buffer bias_memory = device.allocate(longest_bias * size_of(DType::fp32), purpose);
  Handle handle = create<Handle>(cublasLtCreate);
  std::map<decltype(signature({})), Plan> plans;
};

CublasLtGemm::CublasLtGemm(CudaDevice& device, const gpu::Launcher& launcher)
    : library_(std::make_unique<Library>(device, launcher)) {}
CublasLtGemm::~CublasLtGemm() = default;

void CublasLtGemm::run(const Gemm& gemm) {
  if (gemm.out.size() == 0 || gemm.a.size() == 0) return;
  Matmul call{gemm, gemm.out, 1, 1, gemm.accumulate ? 1.0F : 0.0F};
  if (call.bias) call.bias = library_->suitable_bias(gemm);
  if (library_->try_to_run(call)) return;
  call.bias = {};
  call.relu = false;
  library_->run(call);
  gpu::run_epilogue(gemm, library_->launcher);
}

void CublasLtGemm::run(const BatchedGemm& batch) {
  const auto first = [&](const Tensor& stacked) {
    return stacked.slice_rows({0, stacked.rows / batch.count});
  };
  library_->run({{first(batch.a), first(batch.b), first(batch.out), batch.transpose_a, batch.transpose_b},
                 batch.addend ? batch.addend : batch.out,
                 static_cast<int32_t>(batch.count),
                 batch.scale,
                 batch.addend ? batch.addend_scale : 0});
}

}  // namespace heddle
