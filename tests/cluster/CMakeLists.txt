# Jobs on a real Slurm. One is for tests/run --all, and the rest for --long.
add_executable(test_cluster cluster.cpp jobs_test.cpp)
in_units(test_cluster)
target_include_directories(test_cluster PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_cluster PRIVATE TEST_CLUSTER="${CMAKE_CURRENT_SOURCE_DIR}/test-cluster")
target_link_libraries(test_cluster PRIVATE tests_support)

# A test's own waits end sooner, so that it lives to take its cluster down.
set(how DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
set(properties PROPERTIES TIMEOUT 1800 ENVIRONMENT OMP_WAIT_POLICY=passive)
gtest_discover_tests(test_cluster ${how} TEST_FILTER Slurm.* ${properties} LABELS heavy)
gtest_discover_tests(test_cluster ${how} TEST_FILTER SlurmAtLength.* ${properties} LABELS long)
