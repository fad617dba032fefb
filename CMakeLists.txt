cmake_minimum_required(VERSION 3.22)
project(heddle VERSION 0.1.0 LANGUAGES C CXX)

option(HEDDLE_WERROR "Treat warnings as errors" OFF)
option(HEDDLE_TESTS "Build the tests and benchmarks" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${HEDDLE_WERROR}>>:-Werror>")

include(launch/cmake/dependencies.cmake)
include(launch/cmake/subject.cmake)

# Each subject is a folder, and may include only the subjects that it USES.
subject(parallel/core     LINKS fmt::fmt OpenMP::OpenMP_CXX)
subject(parallel/devices  USES parallel/core)
subject(parallel/groups   USES parallel/devices LINKS MPI::MPI_C)
subject(parallel/pipeline USES parallel/core)

subject(model/kernels     USES parallel/core)
subject(model/kernels/cpu USES model/kernels LINKS dnnl PkgConfig::hwy)
subject(model             USES model/kernels parallel/groups LINKS nlohmann_json::nlohmann_json)

subject(io/text    USES parallel/core LINKS ZLIB::ZLIB ICU::uc sentencepiece sentencepiece_train)
subject(io/storage USES parallel/core LINKS HDF5::HDF5 PkgConfig::xxhash nlohmann_json::nlohmann_json)
subject(io/data    USES io/storage io/text)
subject(io/models  USES io/storage)
subject(io/runs    USES io/models)

subject(trainer/scoring  USES io/text)
subject(trainer/backend  USES model model/kernels/cpu)
subject(trainer/decoding USES trainer/backend io/models io/data)
subject(trainer/training USES trainer/backend parallel/pipeline io/data io/runs)

subject(launch/options  USES io/text LINKS Boost::program_options)
subject(launch/settings USES launch/options trainer/training)
subject(launch/commands USES launch/settings trainer/decoding trainer/scoring)

include(launch/cmake/configs.cmake)

add_executable(heddle launch/main.cpp)
target_link_libraries(heddle PRIVATE launch_commands)
target_compile_definitions(heddle PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}")

if(HEDDLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
