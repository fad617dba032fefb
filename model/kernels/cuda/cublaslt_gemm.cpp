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

/// In bytes. A view may start anywhere in its buffer.
uint32_t alignment_of(const Tensor& tensor) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) | alignment;
  return static_cast<uint32_t>(address & -address);
}

Matrix transposed(const Tensor& tensor) {
  return create<Matrix>(cublasLtMatrixLayoutCreate, tensor.type == DType::fp32 ? CUDA_R_32F : CUDA_R_16BF,
                        tensor.cols, tensor.rows, tensor.stride);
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

Preference preference_for(const Gemm& gemm) {
  auto preference = create<Preference>(cublasLtMatmulPreferenceCreate);
  set<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  // Split-K must keep its partial sums in fp32, and add them in a kernel of their own.
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm.b));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm.a));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm.out));
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm.out));
  return preference;
}

/// All that a plan depends on. A bias is always fully aligned.
auto signature(const Gemm& p) {
  return std::tuple(p.out.rows, p.out.cols, p.a.rows, p.a.cols, p.a.stride, p.b.stride, p.out.stride,
                    p.a.type, p.out.type, p.transpose_a, p.transpose_b, static_cast<bool>(p.bias), p.relu,
                    alignment_of(p.a), alignment_of(p.b), alignment_of(p.out));
}

struct Plan {
  Plan(const Handle& handle, const Gemm& gemm)
      : operation(describe(gemm)), a(transposed(gemm.a)), b(transposed(gemm.b)), out(transposed(gemm.out)) {
    bind_bias(gemm);
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle.get(), operation.get(), b.get(), a.get(), out.get(), out.get(),
                                       preference_for(gemm).get(), 1, &choice, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
    if (found == 0) {
      throw Error(
          "cuBLASLt has no kernel for operands of {} x {} and {} x {}; CUBLASLT_LOG_LEVEL=3 tells why",
          gemm.a.rows, gemm.a.cols, gemm.b.rows, gemm.b.cols);
    }
    check(choice.state);
  }

  void bind_bias(const Gemm& gemm) const {
    if (gemm.bias) set<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias.data);
  }

  Operation operation;
  Matrix a;
  Matrix b;
  Matrix out;
  cublasLtMatmulHeuristicResult_t choice{};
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

  const Plan& find(const Gemm& gemm) {
    if (plans.size() == most_plans) plans.clear();
    return plans.try_emplace(signature(gemm), handle, gemm).first->second;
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
  Gemm call = gemm;
  if (call.bias) call.bias = library_->suitable_bias(gemm);
  const Plan& plan = library_->find(call);
  plan.bind_bias(call);
  const float alpha = 1;
  const float beta = call.accumulate ? 1 : 0;
  check(cublasLtMatmul(library_->handle.get(), plan.operation.get(), &alpha, call.b.data, plan.b.get(),
                       call.a.data, plan.a.get(), &beta, call.out.data, plan.out.get(), call.out.data,
                       plan.out.get(), &plan.choice.algo, library_->workspace.get(), workspace_bytes,
                       library_->device.stream()));
}

}  // namespace heddle
