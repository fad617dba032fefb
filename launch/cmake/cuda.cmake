# Looks for the CUDA toolkit and NCCL, as HEDDLE_CUDA says. If both are there, the target `nvidia` offers them.
if(NOT HEDDLE_CUDA)
  return()
endif()

# Ends this file.
macro(do_without_cuda level reason)
  if(NOT HEDDLE_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "HEDDLE_CUDA is ${HEDDLE_CUDA}, but ${reason}")
  endif()
  message(${level} "Building without the CUDA back end, since ${reason}")
  return()
endmacro()

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  do_without_cuda(STATUS "there is no nvcc; put it on the PATH, or set CUDAToolkit_ROOT")
elseif(CUDAToolkit_VERSION VERSION_LESS 12 OR NOT TARGET CUDA::cublasLt)
  do_without_cuda(WARNING "CUDA 12 or later is needed, with cuBLAS; found ${CUDAToolkit_VERSION} in ${CUDAToolkit_BIN_DIR}")
endif()

set(nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} $ENV{NCCL_HOME} ${CUDAToolkit_BIN_DIR}/..)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_hints} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${nccl_hints} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  do_without_cuda(WARNING "NCCL was not found; install 2.26 or later (libnccl-dev), or set NCCL_ROOT")
endif()

file(STRINGS ${NCCL_INCLUDE_DIR}/nccl.h nccl_version REGEX "^#define NCCL_VERSION_CODE")
string(REGEX MATCH "[0-9]+" nccl_version "${nccl_version}")
if(nccl_version LESS 22600)
  set(old_nccl ${NCCL_INCLUDE_DIR})
  unset(NCCL_INCLUDE_DIR CACHE)
  unset(NCCL_LIBRARY CACHE)
  do_without_cuda(WARNING "the NCCL in ${old_nccl} is older than 2.26; set NCCL_ROOT to a newer one")
endif()

if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)
  set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  do_without_cuda(WARNING "${CUDAToolkit_NVCC_EXECUTABLE} does not work with this host compiler; set CUDAHOSTCXX")
endif()

# Machine code for A100, L40 and H100, and PTX for whatever comes later.
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 89-real 90 CACHE STRING "The GPUs to build for")
endif()
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)

# CMake 3.25.1 knows no flag for C++20, so it is asked for a standard that it knows, and given the flag below.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION "")
set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION "")

# Kernels call constexpr functions of the host's, such as std::span's. Denormal numbers are zero, as on the CPU.
set(nvcc_flags -std=c++20 --expt-relaxed-constexpr --ftz=true -lineinfo -Xptxas=--warn-on-spills)
if(HEDDLE_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings -Xptxas=--warning-as-error)
endif()

# The static runtime looks for the driver only when it is called, so the program starts without one.
# cuBLASLt and NCCL are not linked: parallel/devices/cuda/loader finds them through the run-time path.
get_target_property(cublaslt_file CUDA::cublasLt IMPORTED_LOCATION)
add_library(nvidia INTERFACE IMPORTED)
target_include_directories(nvidia INTERFACE ${NCCL_INCLUDE_DIR}
  $<TARGET_PROPERTY:CUDA::cublasLt,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(nvidia INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
target_link_libraries(nvidia INTERFACE CUDA::cudart_static)

# cuDNN is optional. Its C++ interface is a library of headers, which launch/setup installs.
set(cudnn_hints ${CUDNN_ROOT} $ENV{CUDNN_ROOT} $ENV{CUDNN_HOME} ${CUDAToolkit_BIN_DIR}/..)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${cudnn_hints} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${cudnn_hints} PATH_SUFFIXES lib lib64)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h HINTS ${PROJECT_BINARY_DIR}/cudnn-frontend ${cudnn_hints}
  PATH_SUFFIXES include)
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY AND CUDNN_FRONTEND_INCLUDE_DIR)
  set(cudnn cudnn)
  set(cudnn_file ${CUDNN_LIBRARY})
  add_library(cudnn INTERFACE IMPORTED)
  target_include_directories(cudnn INTERFACE ${CUDNN_INCLUDE_DIR} ${CUDNN_FRONTEND_INCLUDE_DIR})
else()
  message(WARNING "Building without cuDNN 9 and its frontend, so attention over long sequences will be slower; set CUDNN_ROOT")
endif()

foreach(library IN ITEMS ${cublaslt_file} ${NCCL_LIBRARY} ${cudnn_file})
  cmake_path(GET library PARENT_PATH folder)
  list(APPEND CMAKE_BUILD_RPATH ${folder})
  list(APPEND CMAKE_INSTALL_RPATH ${folder})
endforeach()
