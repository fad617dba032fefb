# subject(FOLDER [VARIANT name] [OBJECTS] [USES folder...] [LINKS library...] [HIDES library...])
#
# Makes the sources in FOLDER a library, named as the folder with _ for /. The repository's root is on no
# include path: each library offers a tree with one link, to its own folder, so an include that points up or
# sideways does not compile.
#
# A folder may be built in several VARIANTs. The library's name then ends in the variant's, and it uses the same
# variant of other folders where there is one. Only the variant `nvidia` gives its *.cu files to nvcc.
# What it HIDES is linked too, but its users do not see those headers.
# A program that links OBJECTS gets all of them, wherever they stand in its list.
function(subject folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OBJECTS" "VARIANT" "USES;LINKS;HIDES")
  string(REPLACE / _ name ${folder})
  string(REPLACE / _ used_folders "${arg_USES}")

  set(tree ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${tree}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${tree}/${folder} SYMBOLIC)

  if(arg_VARIANT)
    string(APPEND name _${arg_VARIANT})
  endif()
  set(uses "")
  foreach(used IN LISTS used_folders)
    if(TARGET ${used}_${arg_VARIANT})
      string(APPEND used _${arg_VARIANT})
    endif()
    list(APPEND uses ${used})
  endforeach()

  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp ${PROJECT_SOURCE_DIR}/${folder}/*.cu)
  if(arg_VARIANT STREQUAL nvidia)
    # clang-tidy cannot read NVIDIA's headers, so it is shown only the emulator's variant.
    set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
  elseif(arg_VARIANT)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  endif()

  set(scope PUBLIC)
  if(NOT sources)
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  elseif(arg_OBJECTS)
    add_library(${name} OBJECT ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  target_include_directories(${name} ${scope} ${tree})
  target_link_libraries(${name} ${scope} ${uses} ${arg_LINKS})
  if(arg_HIDES)
    target_link_libraries(${name} PRIVATE ${arg_HIDES})
  endif()

  if(sources AND NOT arg_VARIANT AND NOT folder MATCHES ^tests/)
    target_precompile_headers(${name} REUSE_FROM product_headers)
    set_property(GLOBAL APPEND PROPERTY product_subjects ${name})
    # Sources that are compiled as one share their headers and templates, so their unnamed namespaces must not share
    # a name. Highway includes the CPU kernels' source again for each instruction set.
    if(NOT name STREQUAL model_kernels_cpu)
      set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
    endif()
  endif()
endfunction()
