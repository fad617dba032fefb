# The programs that tests/gpu/check runs on a GPU. The same sources are built on the emulator, and CTest runs those.
function(gpu_tests prefix variant)
  add_executable(${prefix}_device attention_choice_test.cpp device_test.cpp limits_test.cpp)
  target_link_libraries(${prefix}_device PRIVATE model_kernels_cuda_${variant} tests_support)
  add_executable(${prefix}_groups groups_test.cpp ../ranks/main.cpp)
  target_include_directories(${prefix}_groups PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${prefix}_groups PRIVATE parallel_groups_cuda_${variant} parallel_mesh GTest::gtest)
endfunction()

gpu_tests(test_emulated emulated)
discover(test_emulated_device)

function(emulated_groups name ranks filter)
  add_test(NAME EmulatedGroups.${name} COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe -np ${ranks}
    $<TARGET_FILE:test_emulated_groups> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(EmulatedGroups.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT HEDDLE_EMULATED_GPUS=${ranks})
endfunction()
emulated_groups(OfOne 1 -*/staged)
emulated_groups(OfThree 3 -*/single)

# A rehearsal of the packed check.
add_test(NAME GpuCheck.Emulated COMMAND sh -c [[out=$(mktemp -d) && trap 'rm -r "$out"' EXIT &&
  "$0/pack" --emulated "$out" && "$out/check" --emulated --minutes 25 --log "$out/log" --only '^(?!sanitizer)']]
  ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(GpuCheck.Emulated PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 1800
  ENVIRONMENT PYTHON=${PROJECT_BINARY_DIR}/oracles/bin/python)

if(TARGET nvidia)
  add_test(NAME GpuCheck.Pack COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pack ${CMAKE_CURRENT_BINARY_DIR}/packed)
  add_test(NAME GpuCheck.Occupancy COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/occupancy.py ${CMAKE_CUDA_COMPILER} ${nvcc_flags})
  set_tests_properties(GpuCheck.Pack GpuCheck.Occupancy PROPERTIES LABELS long TIMEOUT 600)

  # clang-tidy cannot read NVIDIA's headers.
  set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
  gpu_tests(test_gpu nvidia)
  add_executable(test_gpu_kernels gpu_targets.cpp)
  target_link_libraries(test_gpu_kernels PRIVATE kernel_tests model_kernels_cuda_nvidia)

  add_executable(test_loader loader_test.cpp)
  target_link_libraries(test_loader PRIVATE parallel_devices_cuda_loader_nvidia GTest::gtest_main)
  discover(test_loader)
endif()
