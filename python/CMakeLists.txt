# The extension module. In a build folder, python/limber is a package that can be imported.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

find_sources(native_sources native/*.cc)
nanobind_add_module(extension NB_DOMAIN limber NB_SUPPRESS_WARNINGS NOMINSIZE ${native_sources})
target_link_libraries(extension PRIVATE compiler limber_protocol)
set(package ${CMAKE_CURRENT_BINARY_DIR}/limber)
set_target_properties(extension PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
optimize(extension 2)
optimize(nanobind-static 2)

find_sources(python_sources limber/*.py)
foreach(source ${python_sources})
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source}
       SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/limber ${package}/limber SYMBOLIC)

# What `limber chat` becomes in a build folder.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/limber-chat CONTENT "#!/bin/sh
PYTHONPATH='${CMAKE_CURRENT_BINARY_DIR}' exec '${Python_EXECUTABLE}' -P -m limber chat \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE WORLD_READ WORLD_EXECUTE)

if(SKBUILD)
  set_target_properties(extension limber compiler PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS extension limber compiler runtime DESTINATION limber)
endif()
