# Sources are found by folder: adding a file needs no change here. .ci/layers.py checks the
# direction of the includes between folders.
cmake_minimum_required(VERSION 3.25)

# pip starts the build without ./dev, so the packages are looked for here.
if(SKBUILD)
  if(NOT DEFINED ENV{LIMBER_PACKAGES})
    set(ENV{LIMBER_PACKAGES} no-root)
  endif()
  execute_process(COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/.ci/packages build OUTPUT_VARIABLE prefix
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(prefix)
    set(ENV{PATH} ${prefix}/bin:$ENV{PATH})
    list(PREPEND CMAKE_PREFIX_PATH ${prefix})
  endif()
endif()
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER clang-19)
  set(CMAKE_CXX_COMPILER clang++-19)
endif()
project(Limber VERSION 0.1.0 LANGUAGES C CXX)

option(LIMBER_SMALL_RUNTIME_ONLY "Build only the runtime that needs no LLVM" OFF)
option(LIMBER_DEVELOPMENT "Build the tests and benchmarks" ON)
option(LIMBER_SERVER "Build the server" ON)
option(LIMBER_PYTHON "Build the Python extension" OFF)
option(LIMBER_BATCHES "Compile several sources at a time" ON)
option(LIMBER_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(LIMBER_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(LIMBER_FUZZ "Instrument for libFuzzer, with the sanitizers" OFF)
set(LIMBER_COMPILER_ARCHIVE "" CACHE FILEPATH "Another build's liblimber_compiler.a, to use as it is")
set(LIMBER_BUNDLE "" CACHE PATH "What python/wheel/build.py has prepared, to link statically")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The sloppiness is what ccache needs to work with precompiled headers.
find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -Wno-sign-compare -fno-semantic-interposition)
if(LIMBER_SANITIZE OR LIMBER_FUZZ)
  # The `function` check reads a signature before each callee, which generated kernels lack.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=function
                      -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only)
  add_link_options(-fsanitize=address,undefined)
endif()
if(LIMBER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(LIMBER_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -gline-tables-only)
  add_link_options(-fsanitize=thread)
endif()

find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_program(FLATC flatc REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
if(NOT LIMBER_SMALL_RUNTIME_ONLY)
  find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)
  find_package(Protobuf REQUIRED)
  find_package(simdjson REQUIRED)
  find_package(ZLIB REQUIRED)
  pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
  pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
endif()

set(abseil absl::statusor absl::strings absl::str_format absl::span absl::flat_hash_map
           absl::flat_hash_set absl::inlined_vector absl::function_ref absl::cleanup absl::btree)
set(find_abseil "include(CMakeFindDependencyMacro)\nfind_dependency(absl)\n")
if(LIMBER_BUNDLE)
  include(python/wheel/bundle.cmake)
endif()

set(GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED}/vm/format)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${GENERATED} ${LLVM_INCLUDE_DIRS})

# Most of a file's compile time goes on templates that its neighbours use too. So a few sources of one
# folder are compiled as one file, and their private names must differ.
function(find_sources variable)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  foreach(source ${found})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    list(LENGTH in_${folder} earlier)
    list(APPEND in_${folder} ${source})
    math(EXPR batch "${earlier} / 7")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

function(batch_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LIMBER_BATCHES} UNITY_BUILD_MODE GROUP)
endfunction()

# Without a build type, each layer gets the level at which its speed is worth its build time.
function(optimize target level)
  batch_sources(${target})
  if(NOT CMAKE_BUILD_TYPE)
    target_compile_options(${target} PRIVATE -O${level})
  endif()
endfunction()

# Reading the libraries' headers is half of the time that a file takes to compile.
function(precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <set>
    <span> <unordered_map> <unordered_set> <variant> <absl/functional/function_ref.h>
    <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
    <absl/strings/str_join.h> ${ARGN})
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

set(schema ${PROJECT_SOURCE_DIR}/vm/format/module.fbs)
set(module_tables ${GENERATED}/vm/format/module_generated.h)
add_custom_command(OUTPUT ${module_tables} DEPENDS ${schema}
  COMMAND ${FLATC} --cpp --scoped-enums -o ${GENERATED}/vm/format ${schema})

# The part of the runtime that lies below the interpreter, and that the compiler links too.
find_sources(format_sources vm/base/*.cc vm/values/*.cc vm/format/*.cc vm/device/*.cc vm/load/*.cc)
list(FILTER format_sources EXCLUDE REGEX "^vm/load/.*/")
add_library(limber_format STATIC ${format_sources} ${module_tables})
target_link_libraries(limber_format PUBLIC ${abseil} PRIVATE PkgConfig::XXHASH)
optimize(limber_format 2)
precompile(limber_format)

find_sources(vm_sources vm/expression/*.cc vm/run/*.cc vm/debug/*.cc vm/api/*.cc vm/cache/*.cc
                        vm/generate/*.cc)
add_library(limber_vm STATIC ${vm_sources})
target_link_libraries(limber_vm PUBLIC limber_format Threads::Threads)
target_compile_definitions(limber_vm PRIVATE LIMBER_VERSION="${PROJECT_VERSION}")
optimize(limber_vm 2)
precompile(limber_vm)

find_sources(builtin_sources builtins/*.cc)
add_library(limber_builtins STATIC ${builtin_sources})
target_link_libraries(limber_builtins PUBLIC limber_vm)
optimize(limber_builtins 2)
precompile(limber_builtins)

# Dispatch loops over a few operands or dimensions, too few to repay the set-up of a wide loop.
foreach(layer limber_vm limber_builtins)
  target_compile_options(${layer} PRIVATE -fno-unroll-loops -fno-tree-vectorize -fno-plt)
endforeach()

# The shared libraries that programs link. Calls within one do not go through its symbol table.
function(add_public_library name)
  add_library(${name} SHARED ${ARGN})
  add_library(Limber::${name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME limber_${name})
  target_include_directories(${name} INTERFACE $<INSTALL_INTERFACE:include>)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions LINKER:--build-id
                      ${hide_symbols})
  optimize(${name} 2)
  install(TARGETS ${name} EXPORT targets DESTINATION lib)
endfunction()

set(runtime_objects $<TARGET_OBJECTS:limber_format> $<TARGET_OBJECTS:limber_vm>
                    $<TARGET_OBJECTS:limber_builtins>)
find_sources(small_sources vm/load/small/*.cc)
add_public_library(small_runtime ${runtime_objects} ${small_sources})
target_link_libraries(small_runtime PUBLIC ${abseil} PRIVATE PkgConfig::XXHASH Threads::Threads)

include(CMakePackageConfigHelpers)
install(DIRECTORY include/limber DESTINATION include)
install(EXPORT targets NAMESPACE Limber:: FILE LimberTargets.cmake DESTINATION lib/cmake/Limber)
file(WRITE ${GENERATED}/LimberConfig.cmake
     "${find_abseil}include(\${CMAKE_CURRENT_LIST_DIR}/LimberTargets.cmake)\n")
write_basic_package_version_file(${GENERATED}/LimberConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${GENERATED}/LimberConfig.cmake ${GENERATED}/LimberConfigVersion.cmake
        DESTINATION lib/cmake/Limber)
if(LIMBER_SMALL_RUNTIME_ONLY)
  return()
endif()

find_sources(orc_sources vm/load/llvm/*.cc)
add_library(limber_orc STATIC ${orc_sources})
target_link_libraries(limber_orc PUBLIC limber_format PRIVATE LLVM)
optimize(limber_orc 2)

add_public_library(runtime ${runtime_objects} $<TARGET_OBJECTS:limber_orc>)
target_link_libraries(runtime PUBLIC ${abseil} PRIVATE LLVM PkgConfig::XXHASH Threads::Threads)

set(proto ${PROJECT_SOURCE_DIR}/compiler/frontend/onnx/file/onnx.proto)
set(onnx_messages ${GENERATED}/compiler/frontend/onnx/file/onnx.pb)
add_custom_command(OUTPUT ${onnx_messages}.cc ${onnx_messages}.h DEPENDS ${proto}
  COMMAND protobuf::protoc --cpp_out=lite:${GENERATED} -I${PROJECT_SOURCE_DIR} ${proto})
add_custom_target(generated_headers DEPENDS ${module_tables} ${onnx_messages}.h)

find_sources(compiler_sources compiler/*.cc)
list(FILTER compiler_sources EXCLUDE REGEX "^compiler/api/")
add_library(limber_compiler STATIC ${compiler_sources} ${onnx_messages}.cc)
target_link_libraries(limber_compiler PUBLIC limber_orc protobuf::libprotobuf-lite
                      PRIVATE LLVM Threads::Threads)
optimize(limber_compiler 1)
precompile(limber_compiler)

# limber/compiler.h: the one place where the compiler and the runtime meet.
find_sources(api_sources compiler/api/*.cc)
if(LIMBER_BUNDLE) # LLVM is linked statically, and once, so one library is both.
  set(holder runtime)
  add_library(compiler INTERFACE)
  target_link_libraries(compiler INTERFACE runtime)
  install(TARGETS compiler EXPORT targets)
else()
  set(holder compiler)
  add_public_library(compiler)
  target_link_libraries(compiler PUBLIC runtime)
endif()
target_sources(${holder} PRIVATE ${api_sources})
if(LIMBER_COMPILER_ARCHIVE)
  target_link_libraries(compiler PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${LIMBER_COMPILER_ARCHIVE}>")
  add_dependencies(compiler generated_headers)
else()
  target_sources(${holder} PRIVATE $<TARGET_OBJECTS:limber_compiler>)
endif()
target_link_libraries(${holder} PRIVATE protobuf::libprotobuf-lite LLVM PkgConfig::XXHASH Threads::Threads)

# What the command line, the debugger's shell and the server share.
find_sources(tool_sources tools/common/*.cc)
add_library(limber_tools STATIC ${tool_sources})
target_link_libraries(limber_tools PUBLIC runtime PRIVATE PkgConfig::LIBZIP)
optimize(limber_tools 1)

find_sources(command_sources tools/cli/*.cc tools/debugger/*.cc)
list(REMOVE_ITEM command_sources tools/cli/main.cc)
add_library(limber_commands STATIC ${command_sources})
target_link_libraries(limber_commands PUBLIC compiler limber_tools PRIVATE PkgConfig::LIBEDIT)
target_compile_definitions(limber_commands PRIVATE LIMBER_VERSION="${PROJECT_VERSION}")
optimize(limber_commands 1)
precompile(limber_commands)
add_executable(limber tools/cli/main.cc)
target_link_libraries(limber PRIVATE limber_commands)
install(TARGETS limber DESTINATION bin)

# The Open Inference Protocol's messages and their JSON form, for the server and for Ray Serve.
find_sources(protocol_sources tools/server/protocol/*.cc)
add_library(limber_protocol STATIC ${protocol_sources})
target_link_libraries(limber_protocol PUBLIC runtime PRIVATE simdjson::simdjson ZLIB::ZLIB)
optimize(limber_protocol 1)

if(LIMBER_SERVER)
  add_subdirectory(tools/server)
endif()
if(LIMBER_PYTHON)
  add_subdirectory(python)
endif()
if(LIMBER_DEVELOPMENT)
  add_executable(operator_reference EXCLUDE_FROM_ALL docs/operators.cc)
  target_link_libraries(operator_reference PRIVATE limber_compiler)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
