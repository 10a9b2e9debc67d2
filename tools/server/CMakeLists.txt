# The server is a program of its own, so that nothing else builds or loads gRPC.
find_package(Boost 1.81 REQUIRED)
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)

set(stem ${GENERATED}/tools/server/protocol)
set(stubs ${stem}/inference.pb.cc ${stem}/inference.pb.h ${stem}/inference.grpc.pb.cc
          ${stem}/inference.grpc.pb.h ${stem}/model_config.pb.cc ${stem}/model_config.pb.h)
set(protos ${CMAKE_CURRENT_SOURCE_DIR}/protocol/inference.proto
           ${CMAKE_CURRENT_SOURCE_DIR}/protocol/model_config.proto)
add_custom_command(OUTPUT ${stubs} DEPENDS ${protos}
  COMMAND protobuf::protoc --cpp_out=${GENERATED} --grpc_out=${GENERATED}
          --plugin=protoc-gen-grpc=${GRPC_PLUGIN} -I${PROJECT_SOURCE_DIR} ${protos})
add_custom_target(server_headers DEPENDS ${stubs})
add_dependencies(generated_headers server_headers)

find_sources(sources *.cc)
list(FILTER sources EXCLUDE REGEX "^protocol/")
add_executable(limber-server ${sources} ${stubs})
add_dependencies(limber-server server_headers)
target_link_libraries(limber-server PRIVATE protobuf::libprotobuf compiler limber_tools
                      limber_protocol absl::time Boost::headers simdjson::simdjson ${PROMETHEUS} PkgConfig::GRPC)
if(absl_VERSION VERSION_GREATER 20250000) # Its release builds lack a symbol that debug code calls.
  target_compile_definitions(limber-server PRIVATE NDEBUG)
endif()
optimize(limber-server 1)
precompile(limber-server)
install(TARGETS limber-server DESTINATION bin)
