# Headers that nearly every source reads are compiled once.

# The JSON library is left out: it would slow down every source that does not use it by as much as it saves.
set(standard_headers <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <fstream> <functional> <map> <memory>
  <numeric> <optional> <set> <span> <sstream> <string> <thread> <vector> <fmt/ranges.h>)

# precompile(NAME [HEADERS header...] [LINKS library...]): a target to name in
# target_precompile_headers(... REUSE_FROM NAME). Its users must optimise alike, and have its libraries' flags.
function(precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt OpenMP::OpenMP_CXX ${arg_LINKS})
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${arg_HEADERS})
endfunction()

# Without this, ccache keeps nothing that uses a precompiled header.
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()

precompile(product_headers)
