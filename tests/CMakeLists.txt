find_package(GTest REQUIRED)

function(add_tests name layer)
  find_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${layer} GTest::gmock GTest::gtest_main)
  precompile(${name} <gmock/gmock.h>)
endfunction()

add_tests(vm_tests limber_builtins vm/*.cc)
add_tests(api_tests compiler api/*.cc)
add_tests(thread_tests runtime threads/*.cc)
add_tests(compiler_tests compiler compiler/*.cc)
add_tests(generated_tests compiler generated/*.cc fuzz/*_target.cc fuzz/*_test.cc
          ../tools/server/http/json_*.cc ../tools/server/protocol/*.cc)
target_link_libraries(generated_tests PRIVATE limber_tools simdjson z)
target_compile_definitions(generated_tests
  PRIVATE LIMBER_FUZZ_FAILURES="${PROJECT_SOURCE_DIR}/tests/fuzz/failures")

add_executable(fuzz_seeds fuzz/seeds.cc)
target_link_libraries(fuzz_seeds PRIVATE compiler limber_tools)
