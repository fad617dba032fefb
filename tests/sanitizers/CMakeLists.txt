# The product again, under AddressSanitizer and UBSan, for `tests/run --sanitize`. The target `sanitized` builds it.
# Only the product is compiled again: the tests' own objects are linked to it as they are.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
# Checks that are calls compile faster than inline ones. Warnings are left to the plain build.
add_compile_options(${sanitizers} -w -g1 -fno-omit-frame-pointer -fPIC --param=asan-instrumentation-with-call-threshold=0)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

# UBSan's checks of every pointer nearly double the compiler's work, so only the subjects that handle raw memory
# have them. Elsewhere AddressSanitizer still reports a null, wild or freed pointer.
set(raw_memory model_kernels_cpu parallel_devices parallel_groups parallel_fault)
set(no_pointer_checks -fno-sanitize=null,alignment,pointer-overflow,vptr)
precompile(sanitized_headers)
target_compile_options(sanitized_headers PRIVATE ${no_pointer_checks})

# A subject is one translation unit, so that its templates are instantiated once. If two of its sources define one
# name in their unnamed namespaces, rename one.
set(file_by_file model_kernels_cpu)

function(sanitize_subject subject)
  get_target_property(sources ${subject} SOURCES)
  add_library(${subject}_sanitized OBJECT ${sources})
  target_link_libraries(${subject}_sanitized PRIVATE ${subject})
  target_compile_definitions(${subject}_sanitized PRIVATE $<TARGET_PROPERTY:${subject},COMPILE_DEFINITIONS>)
  target_include_directories(${subject}_sanitized SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS} ${hwloc_INCLUDE_DIRS})
  if(NOT subject IN_LIST raw_memory)
    target_compile_options(${subject}_sanitized PRIVATE ${no_pointer_checks})
    target_precompile_headers(${subject}_sanitized REUSE_FROM sanitized_headers)
  endif()
  if(NOT subject IN_LIST file_by_file)
    # .ci/lint reads these units too.
    set_target_properties(${subject}_sanitized PROPERTIES
      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS ON)
  endif()
endfunction()

get_property(subjects GLOBAL PROPERTY product_subjects)
foreach(subject IN LISTS subjects)
  sanitize_subject(${subject})
endforeach()
target_compile_options(model_kernels_cpu_sanitized PRIVATE -O1)  # Highway's vectors need inlining
target_compile_definitions(launch_scaling_sanitized PRIVATE EIGEN_DONT_VECTORIZE)  # and so do Eigen's

# The library calls its own copy of each inline function, and never the plain one in a test.
list(REMOVE_ITEM subjects launch)
list(TRANSFORM subjects APPEND _sanitized)
add_library(sanitized_product SHARED)
target_link_libraries(sanitized_product PRIVATE ${subjects})
target_link_options(sanitized_product PRIVATE LINKER:-Bsymbolic-functions)

# A program names this library first, so the linker takes nothing from the plain ones.
add_executable(heddle_sanitized)
target_link_libraries(heddle_sanitized PRIVATE sanitized_product launch_sanitized)
add_custom_target(sanitized)
add_dependencies(sanitized heddle_sanitized)

# A report ends its process with a status that no test expects. The plain run tries more cases of each property.
set(environment OMP_WAIT_POLICY=passive "RC_PARAMS=seed=1 max_success=10 max_size=40"
  HEDDLE=$<TARGET_FILE:heddle_sanitized>
  ASAN_OPTIONS=exitcode=86 UBSAN_OPTIONS=exitcode=86:print_stacktrace=1
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt:print_suppressions=0)

# sanitized_test(PROGRAM FILTER [LAUNCHER...])
function(sanitized_test program filter)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  add_executable(${program}_sanitized $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${program}_sanitized PRIVATE sanitized_product ${libraries})
  target_link_options(${program}_sanitized PRIVATE $<TARGET_PROPERTY:${program},LINK_OPTIONS>)
  add_dependencies(sanitized ${program}_sanitized)
  add_test(NAME Sanitized.${program} CONFIGURATIONS sanitized
    COMMAND ${ARGN} $<TARGET_FILE:${program}_sanitized> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(Sanitized.${program} PROPERTIES LABELS sanitized TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

get_property(programs GLOBAL PROPERTY test_programs)
list(REMOVE_ITEM programs test_launch)
foreach(program IN LISTS programs ITEMS test_cpu_kernels)
  # Start.* leaves MPI unfinished, and so its memory. Two tests of Session count calls through the linker's --wrap,
  # which does not reach into a shared library.
  sanitized_test(${program} -*.Huge*:WithoutGpus.*:Start.*:*Session.Walks*:*Session.Grows*:${heavy_tests})
endforeach()

# The parallel runs. Open MPI has no frame pointers, so only the slow unwinder shows that its leaks are its own.
list(TRANSFORM environment APPEND :fast_unwind_on_malloc=0 REGEX ^ASAN_OPTIONS)
sanitized_test(test_ranks *Groups.*:Together.*:Host* ${any_mpirun} -np 4)
sanitized_test(test_launch SmallJob.*)
