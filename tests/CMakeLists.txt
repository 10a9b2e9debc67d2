find_package(GTest REQUIRED)

function(add_tests name layer)
  find_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${layer} GTest::gmock GTest::gtest_main)
  batch_sources(${name})
  precompile(${name} <gmock/gmock.h>)
endfunction()

find_sources(target_sources fuzz/*_target.cc)
add_library(fuzz_targets STATIC ${target_sources})
target_link_libraries(fuzz_targets PUBLIC compiler limber_tools limber_protocol)
optimize(fuzz_targets 1)

add_tests(vm_tests "runtime;LLVM" vm/*.cc)
add_tests(api_tests compiler api/*.cc)
add_tests(thread_tests runtime threads/*.cc)
add_tests(compiler_tests compiler compiler/*.cc)
add_tests(generated_tests fuzz_targets generated/*.cc fuzz/*_test.cc)
target_compile_definitions(generated_tests
  PRIVATE LIMBER_FUZZ_FAILURES="${PROJECT_SOURCE_DIR}/tests/fuzz/failures")

add_executable(fuzz_seeds fuzz/seeds.cc)
target_link_libraries(fuzz_seeds PRIVATE compiler limber_tools)

# They link in any build, but explore only under LIMBER_FUZZ.
add_custom_target(fuzzers)
foreach(function Script Onnx Gguf Safetensors Npy Module Request)
  string(TOLOWER fuzz_${function} name)
  add_executable(${name} fuzz/entry.cc)
  target_compile_definitions(${name} PRIVATE LIMBER_FUZZ_TARGET=Fuzz${function})
  target_link_libraries(${name} PRIVATE fuzz_targets -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()

add_executable(resident resident.cc)
target_link_libraries(resident PRIVATE limber_commands)
