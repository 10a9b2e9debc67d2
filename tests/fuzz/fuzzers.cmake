# The libFuzzer programs. Instrumented code is slow to compile, so each takes only the folders that
# it reaches. None links LLVM.

find_sources(value_sources vm/base/*.cc vm/values/*.cc vm/device/*.cc)
add_library(fuzzed_values STATIC ${value_sources})
target_link_libraries(fuzzed_values PUBLIC ${abseil})
optimize(fuzzed_values 1)

function(add_fuzzer name function)
  find_sources(sources ${ARGN})
  add_executable(fuzz_${name} tests/fuzz/entry.cc tests/fuzz/${name}_target.cc ${sources})
  target_compile_definitions(fuzz_${name} PRIVATE LIMBER_FUZZ_TARGET=${function})
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_values -fsanitize=fuzzer)
  optimize(fuzz_${name} 1)
endfunction()

find_sources(ir_sources compiler/ir/*.cc compiler/ops/*.cc compiler/frontend/common/*.cc
             compiler/diagnostic.cc)
add_library(fuzzed_ir STATIC EXCLUDE_FROM_ALL ${ir_sources})
target_link_libraries(fuzzed_ir PUBLIC fuzzed_values)
optimize(fuzzed_ir 1)
precompile(fuzzed_ir)

add_fuzzer(script FuzzScript compiler/frontend/script/*.cc)
target_link_libraries(fuzz_script PRIVATE fuzzed_ir)
add_fuzzer(onnx FuzzOnnx compiler/frontend/onnx/*.cc)
target_sources(fuzz_onnx PRIVATE ${onnx_messages}.cc)
target_link_libraries(fuzz_onnx PRIVATE fuzzed_ir protobuf::libprotobuf-lite)
precompile(fuzz_onnx)
add_fuzzer(npy FuzzNpy tools/common/npy.cc)
add_fuzzer(module FuzzModule vm/format/*.cc)
target_link_libraries(fuzz_module PRIVATE PkgConfig::XXHASH)
add_fuzzer(request FuzzRequest tools/server/http/json_*.cc tools/server/protocol/*.cc)
target_link_libraries(fuzz_request PRIVATE simdjson z)
target_sources(fuzz_module PRIVATE ${module_tables})
