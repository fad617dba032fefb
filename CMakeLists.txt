cmake_minimum_required(VERSION 3.22)
project(heddle VERSION 0.1.0 LANGUAGES C CXX)

option(HEDDLE_WERROR "Treat warnings as errors" OFF)
option(HEDDLE_TESTS "Build the tests" ON)
set(HEDDLE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if its toolkit and NCCL are found")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${HEDDLE_WERROR}>>:-Werror>")

include(launch/cmake/dependencies.cmake)
include(launch/cmake/precompiled.cmake)
include(launch/cmake/subject.cmake)
include(launch/cmake/cuda.cmake)

# Each subject is a folder, and may include only the subjects that it USES.
subject(parallel/core     LINKS fmt::fmt OpenMP::OpenMP_CXX)
subject(parallel/devices  USES parallel/core)
subject(parallel/groups   USES parallel/devices LINKS MPI::MPI_C)
subject(parallel/fault    USES parallel/groups)
subject(parallel/mesh     USES parallel/fault)
subject(parallel/data     USES parallel/mesh)
subject(parallel/tensor   USES parallel/groups)
subject(parallel/pipeline USES parallel/core)

subject(io/storage USES parallel/core LINKS HDF5::HDF5 PkgConfig::xxhash nlohmann_json::nlohmann_json)
subject(io/text    USES io/storage LINKS ZLIB::ZLIB LibArchive::LibArchive EXPAT::EXPAT ICU::i18n ICU::uc
                                         sentencepiece sentencepiece_train)
subject(io/data    USES io/storage io/text)
subject(io/models  USES io/storage)
subject(io/runs    USES io/models io/text)
subject(io/scoring USES io/text LINKS ${CMAKE_DL_LIBS})

subject(model/kernels     USES parallel/core)
subject(model/kernels/cpu USES model/kernels parallel/devices LINKS dnnl PkgConfig::hwy)
subject(model/backend     USES model/kernels/cpu parallel/mesh LINKS nlohmann_json::nlohmann_json)
subject(model/core        USES model/kernels parallel/data parallel/tensor LINKS nlohmann_json::nlohmann_json)
subject(model/layers      USES model/core)
subject(model/heads       USES model/layers)
subject(model/blocks      USES model/heads)
subject(model/families    USES model/blocks io/runs)
subject(model/inference   USES model/families model/backend io/data)
subject(model/exchange    USES model/inference)

subject(trainer/optim    USES model/blocks io/models)
subject(trainer/step     USES trainer/optim model/inference parallel/pipeline io/scoring)
subject(trainer/run      USES trainer/step)
subject(trainer/planning USES trainer/step)

subject(launch/options     USES io/text LINKS Boost::program_options)
subject(launch/slurm       USES launch/options io/runs)
subject(launch/settings    USES launch/slurm trainer/planning trainer/run)
subject(launch/reports     USES trainer/run)
subject(launch/experiments USES launch/settings launch/reports)
subject(launch/doctor      USES trainer/planning)
subject(launch/version     USES parallel/core)
subject(launch/outputs     USES launch/experiments model/exchange)
subject(launch/train       USES launch/outputs)
subject(launch/sweep       USES launch/train)
subject(launch/submit      USES launch/sweep)
subject(launch/commands    USES launch/submit launch/doctor launch/version)

include(launch/cmake/configs.cmake)
include(launch/cmake/version.cmake)

# The CUDA back end, on a `toolkit` that offers the runtime, cuBLASLt and NCCL: NVIDIA's, or the tests' emulator.
function(cuda_subjects variant toolkit)
  subject(parallel/devices/cuda VARIANT ${variant} USES parallel/devices LINKS ${toolkit})
  subject(parallel/groups/cuda  VARIANT ${variant} USES parallel/devices/cuda parallel/fault)
  subject(model/kernels/cuda    VARIANT ${variant} USES parallel/devices/cuda model/kernels)
  subject(model/backend/cuda    VARIANT ${variant} OBJECTS USES model/backend parallel/groups/cuda model/kernels/cuda)
endfunction()

# A program links one of the two definitions of model/backend/gpus.hpp.
subject(model/backend/no_cuda OBJECTS USES model/backend)
set(backend model_backend_no_cuda)
if(TARGET nvidia)
  subject(parallel/devices/cuda/loader VARIANT nvidia USES parallel/core LINKS nvidia ${CMAKE_DL_LIBS})
  cuda_subjects(nvidia parallel_devices_cuda_loader_nvidia)
  set(backend model_backend_cuda_nvidia)
endif()

subject(launch OBJECTS USES launch/commands)

function(program name backend)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE launch ${backend})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

program(heddle ${backend})
include(launch/cmake/install.cmake)

add_executable(gemm_peak EXCLUDE_FROM_ALL tests/bench/gemm_peak.cpp)
target_link_libraries(gemm_peak PRIVATE dnnl)
add_executable(kernel_speed EXCLUDE_FROM_ALL tests/bench/kernel_speed.cpp)
target_link_libraries(kernel_speed PRIVATE model_kernels_cpu parallel_devices)

if(HEDDLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
