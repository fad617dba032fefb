# What heddle --version prints: the libraries as they are found now, and the commit as it is at each build.
if(CMAKE_SCRIPT_MODE_FILE)
  if(EXISTS ${source}/.git)
    execute_process(COMMAND git -C ${source} describe --always --dirty --abbrev=12 --exclude=*
      OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if("${commit}" STREQUAL "")
    set(commit unknown)
  endif()
  file(CONFIGURE OUTPUT ${output} CONTENT "\"${commit}\"\n")
  return()
endif()

# dotted_version(VARIABLE HEADER PREFIX): from the header's PREFIX_MAJOR, PREFIX_MINOR and PREFIX_PATCH.
function(dotted_version variable header prefix)
  file(STRINGS ${header} parts REGEX "^#define ${prefix}_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM parts REPLACE "^#define [A-Z_]+ +" "")
  list(JOIN parts . version)
  set(${variable} ${version} PARENT_SCOPE)
endfunction()

string(REGEX MATCH "^[^,\n]*" mpi_release "${MPI_C_LIBRARY_VERSION_STRING}")
string(REGEX REPLACE "[ \t]+" " " mpi_release "${mpi_release}")
dotted_version(dnnl_release ${dnnl_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h DNNL_VERSION)
set(cuda_release none)
set(nccl_release none)
if(TARGET nvidia)
  set(cuda_release ${CUDAToolkit_VERSION})
  dotted_version(nccl_release ${NCCL_INCLUDE_DIR}/nccl.h NCCL)
endif()
target_compile_definitions(launch_version PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}" HEDDLE_MPI="${mpi_release}"
  HEDDLE_HDF5="${HDF5_VERSION}" HEDDLE_ONEDNN="${dnnl_release}" HEDDLE_CUDA="${cuda_release}" HEDDLE_NCCL="${nccl_release}")

set(commit_file ${PROJECT_BINARY_DIR}/include/launch_version/commit.inc)
add_custom_target(commit BYPRODUCTS ${commit_file} COMMENT "Looking up the commit"
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Doutput=${commit_file} -P ${CMAKE_CURRENT_LIST_FILE})
add_dependencies(launch_version commit)
