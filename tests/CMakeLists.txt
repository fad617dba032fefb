find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests compile much faster unoptimised, and spend their time in the code that they test.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

precompile(test_headers HEADERS <gmock/gmock.h> LINKS GTest::gmock)

subject(tests/support USES io/models LINKS GTest::gmock_main rapidcheck)
target_precompile_headers(tests_support REUSE_FROM test_headers)
target_compile_definitions(tests_support PRIVATE
  HEDDLE_PROGRAM="${PROJECT_BINARY_DIR}/heddle" HEDDLE_SOURCE="${PROJECT_SOURCE_DIR}")

# These start many ranks, many jobs or a large model, and wait for tests/run --all.
string(JOIN : heavy_tests *all_three* *AllThreeAxes* */*idle_replicas */a_stage_for_each_block
  */fewer_sentences_than_replicas Validation.TranslatesOnly* Plan.Foretells* Memory.* AutomaticLayout.*
  SlowInjectedFault.* SlowFailure.* */hung_* EmulatedRun.Resumes* Layout.CutsByHand*
  Overfitting.* Origin.* Saving.InTheBackground* Saving.ByTheClock* Stopping.ATimeBudget* Stopping.TheCause*
  Damage.OfOneBit* Damage.ToACheckpoint* Damage.ToADataset* Sweep.UnderMpirun*
  *LabelsAndAnswers.* Sweep.KilledAndStopped* EmulatedDoctor.* EmulatedText.* OneLanguage.OnSeveralRanks*
  LawFit.IntervalsHold* *CoordinateCheck.IsFlat* Fit.PrintsACommand* Trunk.ASweeps*
  Zero3.* RecurrentOnRanks.* FileCalls.NoFile* EmulatedRun.Allocates* */tensor2_pipeline2_on_one_gpu)

# Registers each test of a GoogleTest program. Two run at a time, so none may spin while it waits for a core.
# Tests whose names begin with Huge are for tests/run --long.
function(discover program)
  set(how DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  set(properties PROPERTIES TIMEOUT 300 ENVIRONMENT OMP_WAIT_POLICY=passive ${ARGN})
  gtest_discover_tests(${program} ${how} TEST_FILTER -*.Huge*:${heavy_tests} ${properties})
  gtest_discover_tests(${program} ${how} TEST_FILTER ${heavy_tests}-*.Huge* ${properties} LABELS heavy)
  gtest_discover_tests(${program} ${how} TEST_FILTER *.Huge* ${properties} LABELS long)
endfunction()

# Most of a test's compiling and linting goes into headers, so several sources are read as one. Their unnamed
# namespaces then must not share a name. clang-tidy looks for its settings above the unit.
function(in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
  configure_file(${PROJECT_SOURCE_DIR}/tests/.clang-tidy CMakeFiles/.clang-tidy COPYONLY)
endfunction()

in_units(tests_support)

# tests_of(FOLDER [subject...]): one program, test_FOLDER, from tests/FOLDER, which uses these subjects or else
# that folder.
function(tests_of folder)
  string(REPLACE / _ name ${folder})
  string(REPLACE / _ uses "${ARGN}")
  if(NOT uses)
    set(uses ${name})
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*_test.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${uses} tests_support)
  target_precompile_headers(test_${name} REUSE_FROM test_headers)
  set_property(GLOBAL APPEND PROPERTY test_programs test_${name})
  in_units(test_${name})
  discover(test_${name})
endfunction()

# Where GNU's libiconv is installed, as under conda, its header hides the C library's.
find_library(GNU_ICONV iconv)
if(GNU_ICONV)
  target_link_libraries(tests_support INTERFACE ${GNU_ICONV})
endif()

tests_of(parallel/core)
tests_of(parallel/pipeline)
tests_of(parallel/fault parallel/mesh)
tests_of(io/text)
tests_of(io/storage)
tests_of(io/data)
tests_of(io/models)
tests_of(io/runs)
tests_of(io/scoring)
tests_of(model model/blocks model/kernels/cpu)
tests_of(model/backend model/backend model/backend/no_cuda)
tests_of(model/inference model/inference model/backend/no_cuda)
# inference_session_test.cpp counts the calls of ModelChunk::forward.
target_link_options(test_model_inference PRIVATE
  LINKER:--wrap=_ZNK6heddle10ModelChunk7forwardENS_6StatesERNS_12LayerContextE)
tests_of(model/families model/families model/kernels/cpu)
tests_of(trainer/optim trainer/optim model/kernels/cpu)
tests_of(trainer/step trainer/step model/backend/no_cuda)
tests_of(trainer/run trainer/run model/backend/no_cuda)
tests_of(trainer/planning trainer/planning model/backend/no_cuda)
tests_of(trainer/self_test trainer/self_test model/backend/no_cuda)
tests_of(launch/settings launch/settings model/backend/no_cuda)
tests_of(launch/scaling)
tests_of(launch/reports launch/reports model/backend/no_cuda)
tests_of(launch/doctor launch/doctor model/backend/no_cuda)
tests_of(launch io/data io/runs launch/options)

# refuses_field(HEADER STRUCT SOURCE): with one more field in the struct, the table in SOURCE must not compile.
function(refuses_field header struct source)
  add_test(NAME FieldWithoutRow.${struct} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch/settings/field_without_row ${header} ${struct} ${source}
      ${CMAKE_CXX_COMPILER} "-I$<JOIN:$<TARGET_PROPERTY:launch_settings,INCLUDE_DIRECTORIES>,;-I>")
  set_tests_properties(FieldWithoutRow.${struct} PROPERTIES PASS_REGULAR_EXPRESSION "each field needs one row")
endfunction()
refuses_field(model/core/config.hpp ModelConfig model/core/config.cpp)
refuses_field(trainer/step/settings.hpp TrainSettings launch/settings/table.cpp)

add_library(failing_calls MODULE launch/failing_calls.cpp)
target_link_libraries(failing_calls PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_launch failing_calls)
target_compile_definitions(tests_support PRIVATE HEDDLE_FAILING_CALLS="$<TARGET_FILE:failing_calls>")

add_library(counted_calls MODULE launch/counted_calls.cpp)
target_link_libraries(counted_calls PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_launch counted_calls)
target_compile_definitions(tests_support PRIVATE HEDDLE_COUNTED_CALLS="$<TARGET_FILE:counted_calls>")

# The kernel tests are one body. A program adds the targets() that it runs them on.
file(GLOB kernel_tests CONFIGURE_DEPENDS model/kernels/*_test.cpp)
add_library(kernel_tests OBJECT ${kernel_tests} model/kernels/kernel_fixture.cpp)
target_include_directories(kernel_tests PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(kernel_tests PRIVATE -O1)
target_link_libraries(kernel_tests PUBLIC model_kernels parallel_devices GTest::gtest_main)
add_executable(test_cpu_kernels model/kernels/cpu_targets.cpp model/kernels/cpu/recurrent_test.cpp)
target_link_libraries(test_cpu_kernels PRIVATE kernel_tests model_kernels_cpu)
discover(test_cpu_kernels)

# Tests that all the ranks of a job run together.
add_executable(test_ranks ranks/main.cpp ranks/decoding_test.cpp ranks/group_test.cpp ranks/trainer_test.cpp)
target_include_directories(test_ranks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_ranks PRIVATE trainer_step model_backend_no_cuda tests_support)
target_precompile_headers(test_ranks REUSE_FROM test_headers)
in_units(test_ranks)
set(any_mpirun ${CMAKE_COMMAND} -E env HEDDLE_MPIRUN=${MPIEXEC_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/support/any-mpirun)
function(on_ranks name ranks filter)
  add_test(NAME Ranks.${name} COMMAND ${any_mpirun} -np ${ranks}
    $<TARGET_FILE:test_ranks> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(Ranks.${name} PROPERTIES TIMEOUT 300 ${ARGN})
endfunction()
on_ranks(Groups 3 In/Groups.*:Together.*:Host*)
on_ranks(TwoLevels 6 OnSeveralHosts/Groups.*:Host* LABELS heavy)
on_ranks(Trainer 8 *EightRanks.*)
on_ranks(Decoding 6 Decoding/* LABELS heavy)
on_ranks(HugeMessage 2 Huge.* LABELS long)

add_executable(inject_fault ranks/inject_fault.cpp)
target_link_libraries(inject_fault PRIVATE parallel_mesh)
add_dependencies(test_parallel_fault inject_fault)
target_include_directories(test_parallel_fault PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_parallel_fault PRIVATE
  HEDDLE_INJECT_FAULT="$<TARGET_FILE:inject_fault>" HEDDLE_TEST_CLUSTER="${CMAKE_CURRENT_SOURCE_DIR}/cluster/test-cluster")

add_subdirectory(cluster)
add_subdirectory(emulator)
add_subdirectory(gpu)
add_subdirectory(sanitizers EXCLUDE_FROM_ALL)

# fuzz/run builds these with clang. This target tells clang-tidy and editors how to read them.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL fuzz/reader.cpp fuzz/tokenizer.cpp)
target_link_libraries(fuzz_targets PRIVATE io_scoring tests_support)
foreach(target reader tokenizer)
  add_test(NAME Fuzz.${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run ${target})
  set_tests_properties(Fuzz.${target} PROPERTIES LABELS long TIMEOUT 900)
endforeach()

add_test(NAME Quickstart COMMAND ${PROJECT_SOURCE_DIR}/launch/quickstart)
set_tests_properties(Quickstart PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 900
  PASS_REGULAR_EXPRESSION "\n(19[0-9]|200) of 200 held-out lines are exactly right")

add_test(NAME Multi30k COMMAND sh -c [[out=$(mktemp -d) && trap 'rm -r "$out"' EXIT &&
  corpus=${HEDDLE_CORPORA:-$0/../shared/data}/multi30k &&
  "$0/launch/multi30k" "$corpus" "$out" --valid --train.steps 20 &&
  "$0/launch/multi30k" "$corpus" "$out" --valid --train.steps 10 --quick]]
  ${PROJECT_SOURCE_DIR})
set_tests_properties(Multi30k PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 900
  SKIP_REGULAR_EXPRESSION "multi30k: there is no"
  PASS_REGULAR_EXPRESSION "step 20/20.*\nBLEU .* tokens for 12828.*step 10/10.*\nBLEU .* tokens for 12828")

add_test(NAME Soak.Short COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak/soak.py --heddle $<TARGET_FILE:heddle> --kills 12)
add_test(NAME Soak.Long COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak/soak.py --heddle $<TARGET_FILE:heddle> --kills 200)
set_tests_properties(Soak.Short PROPERTIES LABELS heavy TIMEOUT 300)
set_tests_properties(Soak.Long PROPERTIES LABELS long TIMEOUT 1800)

foreach(way readme package conda modules)
  add_test(NAME FreshRoot.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/fresh-root ${way})
  set_tests_properties(FreshRoot.${way} PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 3600 SKIP_RETURN_CODE 77)
endforeach()

foreach(mpi conda-openmpi-4 conda-openmpi-5 conda-mpich debian-mpich)
  add_test(NAME OtherMpi.${mpi} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/other-mpi ${mpi})
  set_tests_properties(OtherMpi.${mpi} PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 3600 SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME Arm COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/arm)
add_test(NAME SixteenHosts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bench/many_ranks.py hosts)
set_tests_properties(Arm SixteenHosts PROPERTIES LABELS long RUN_SERIAL ON TIMEOUT 3600 SKIP_RETURN_CODE 77
  SKIP_REGULAR_EXPRESSION "must run as root")

add_executable(print_logits oracles/print_logits.cpp)
target_link_libraries(print_logits PRIVATE model_inference model_backend_no_cuda)
add_executable(print_tokens oracles/print_tokens.cpp)
target_link_libraries(print_tokens PRIVATE io_text)
set_target_properties(print_logits print_tokens PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# They are the longest, and a COST has them start first.
file(GLOB_RECURSE oracles CONFIGURE_DEPENDS oracles/test_*.py)
foreach(oracle IN LISTS oracles)
  cmake_path(GET oracle STEM name)
  set(how LABELS oracle)
  if(oracle MATCHES "/oracles/long/")
    set(how LABELS long TIMEOUT 3600)
  endif()
  add_test(NAME Oracle.${name} COMMAND ${PROJECT_BINARY_DIR}/oracles/bin/python -m pytest -q -rs ${oracle})
  set_tests_properties(Oracle.${name} PROPERTIES ${how} COST 100 ENVIRONMENT HEDDLE=$<TARGET_FILE:heddle>)
endforeach()
