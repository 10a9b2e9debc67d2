# The extension module. In a build folder, python/limber is a package that can be imported.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "The extension needs Python 3.10 or later, with its headers. For Debian's or "
                      "Ubuntu's own Python, run: apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

find_sources(native_sources native/*.cc)
nanobind_add_module(extension STABLE_ABI NB_DOMAIN limber NB_SUPPRESS_WARNINGS NOMINSIZE
                    ${native_sources})
target_link_libraries(extension PRIVATE compiler limber_protocol)
set(package ${CMAKE_CURRENT_BINARY_DIR}/limber)
set_target_properties(extension PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
optimize(extension 2)
get_directory_property(nanobind BUILDSYSTEM_TARGETS)
list(FILTER nanobind INCLUDE REGEX "^nanobind-static")
optimize(${nanobind} 2)

find_sources(python_sources limber/*.py)
foreach(source ${python_sources})
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source}
       SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/limber ${package}/bin/limber SYMBOLIC)

# The entry point of pyproject.toml, by which torch.compile finds the backend.
set(information ${CMAKE_CURRENT_BINARY_DIR}/limber_vm-${PROJECT_VERSION}.dist-info)
file(WRITE ${information}/METADATA "Name: limber-vm\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${information}/entry_points.txt
     "[torch_dynamo_backends]\nlimber = limber.pytorch._backend:compile_graph\n")

# What `limber chat` becomes in a build folder.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/limber-chat CONTENT "#!/bin/sh
PYTHONSAFEPATH=1 PYTHONPATH='${CMAKE_CURRENT_BINARY_DIR}' exec '${Python_EXECUTABLE}' -m limber chat \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE WORLD_READ WORLD_EXECUTE)

# In a wheel, the package's folder is the prefix of the whole installation.
if(SKBUILD)
  set_target_properties(extension PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  target_link_options(extension PRIVATE ${hide_symbols})
  install(TARGETS extension DESTINATION .)
endif()
