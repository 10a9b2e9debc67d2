find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)

add_custom_target(benchmarks)
function(add_benchmark name)
  add_executable(${name} ${ARGN})
  optimize(${name} 2)
  add_dependencies(benchmarks ${name})
endfunction()

add_benchmark(peak peak.cc)
target_link_libraries(peak PRIVATE runtime benchmark::benchmark_main)

# Its cases in raw bytecode are written with the tests' assembler.
find_sources(dispatch_sources dispatch/*.cc)
add_benchmark(dispatch ${dispatch_sources} ../tests/vm/support.cc)
target_link_libraries(dispatch PRIVATE compiler benchmark::benchmark GTest::gtest)

add_benchmark(generate generate.cc)
target_link_libraries(generate PRIVATE runtime)

add_benchmark(resident_memory memory.cc)
target_link_libraries(resident_memory PRIVATE runtime)

find_sources(generator_sources ../tests/generated/*.cc)
list(FILTER generator_sources EXCLUDE REGEX "_test\\.cc$|/variables\\.cc$")
add_executable(gpu_check gpu_check.cc ${generator_sources})
target_link_libraries(gpu_check PRIVATE compiler)
