#include <cublasLt.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

namespace heddle {
namespace {

bool cublaslt_is_loaded() {
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return maps.str().find("libcublasLt") != std::string::npos;
}

/// Descriptors need no GPU, so this runs against NVIDIA's library anywhere.
TEST(Loader, CublasLtIsLoadedByItsFirstCallAndNotBefore) {
  EXPECT_FALSE(cublaslt_is_loaded());
  cublasLtMatmulDesc_t operation{};
  ASSERT_EQ(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), CUBLAS_STATUS_SUCCESS);
  EXPECT_TRUE(cublaslt_is_loaded());

  const int64_t transpose = CUBLAS_OP_T;
  const auto set = [&](size_t bytes) {
    return cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, bytes);
  };
  EXPECT_EQ(set(sizeof(int32_t)), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(set(sizeof(int64_t)), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(cublasLtMatmulDescDestroy(operation), CUBLAS_STATUS_SUCCESS);
}

}  // namespace
}  // namespace heddle
