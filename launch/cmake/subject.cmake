# subject(FOLDER [USES folder...] [LINKS library...])
#
# Makes the sources in FOLDER a library, named as the folder with _ for /. The repository's root is on no
# include path: each library offers a tree with one link, to its own folder, so an include that points up or
# sideways does not compile.
function(subject folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  string(REPLACE / _ name ${folder})
  string(REPLACE / _ uses "${arg_USES}")

  set(tree ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${tree}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${tree}/${folder} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  if(sources)
    add_library(${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(${name} ${scope} ${tree})
  target_link_libraries(${name} ${scope} ${uses} ${arg_LINKS})
endfunction()
