find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

subject(tests/support USES parallel/core LINKS GTest::gmock_main rapidcheck)
target_compile_definitions(tests_support PRIVATE
  HEDDLE_PROGRAM="${PROJECT_BINARY_DIR}/heddle" HEDDLE_SOURCE="${PROJECT_SOURCE_DIR}")

# tests_of(FOLDER [folder...]): one program, test_FOLDER, from tests/FOLDER. It may also use the other folders.
function(tests_of folder)
  string(REPLACE / _ name ${folder})
  string(REPLACE / _ uses "${ARGV}")
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*_test.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${uses} tests_support)
  # The tests' own code is not worth optimising, and compiles much faster without.
  target_compile_options(test_${name} PRIVATE -O0)
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

tests_of(parallel/core)
tests_of(parallel/pipeline)
tests_of(io/text)
tests_of(io/storage)
tests_of(io/data)
tests_of(io/models)
tests_of(io/runs)
tests_of(trainer/scoring)

add_subdirectory(emulator)
