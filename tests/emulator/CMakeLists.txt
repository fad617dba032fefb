# The CUDA back end on an emulated GPU. README.md says what that checks. It needs no CUDA toolkit.
find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(Threads REQUIRED)

subject(tests/emulator/gpu USES parallel/core LINKS Boost::context Threads::Threads)
target_include_directories(tests_emulator_gpu PUBLIC include)
target_compile_options(tests_emulator_gpu PRIVATE -O3)
target_link_options(tests_emulator_gpu INTERFACE -fsanitize=alignment)
add_library(emulator ALIAS tests_emulator_gpu)

# A misaligned access ends the program, as it does on a GPU.
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/model/kernels/cuda/*.cu *.cu)
set(kernel_options -include kernel_language.h -O1 -fno-strict-aliasing -Wno-unknown-pragmas
  -fsanitize=alignment -fno-sanitize-recover=alignment)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${kernel_options}")

cuda_subjects(emulated emulator)
program(heddle_emulated model_backend_cuda_emulated)

add_executable(test_emulator threads_test.cu runtime_test.cpp libraries_test.cpp)
target_include_directories(test_emulator PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_emulator PRIVATE emulator GTest::gmock_main)
discover(test_emulator)

add_executable(test_emulated_kernels ../gpu/gpu_targets.cpp)
target_link_libraries(test_emulated_kernels PRIVATE kernel_tests model_kernels_cuda_emulated)
discover(test_emulated_kernels)

add_executable(test_emulated_program program_test.cpp)
target_compile_definitions(test_emulated_program PRIVATE HEDDLE_EMULATED="$<TARGET_FILE:heddle_emulated>")
target_link_libraries(test_emulated_program PRIVATE tests_support)
discover(test_emulated_program)
