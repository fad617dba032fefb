# Finds the libraries that heddle is built on. launch/setup installs them.
set(HDF5_PREFER_PARALLEL OFF)
set(MPI_DETERMINE_LIBRARY_VERSION ON)
find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(LibArchive REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# h5cc and HDF5's CMake package repeat the definitions of HDF5's own build. Its headers need none on 64-bit Linux,
# and no precompiled header could be used with them.
foreach(target HDF5::HDF5 hdf5-shared)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INTERFACE_COMPILE_DEFINITIONS "")
  endif()
endforeach()

# Only MPI's C interface is used.
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# These libraries' own package files ask for others that linking to them does not need: OpenCL, and protobuf.
function(plain_library name header)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${name} UNKNOWN IMPORTED)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()
plain_library(dnnl oneapi/dnnl/dnnl.hpp)
plain_library(sentencepiece sentencepiece_processor.h)
plain_library(sentencepiece_train sentencepiece_trainer.h)

# From 0.2.2 on, SentencePiece's calls return Abseil's statuses.
file(STRINGS ${sentencepiece_INCLUDE_DIR}/sentencepiece_processor.h returns_abseil_status REGEX "absl/status/status.h")
if(returns_abseil_status)
  find_package(absl REQUIRED)
  target_link_libraries(sentencepiece INTERFACE absl::status)
endif()
