# Links against an old glibc, and statically against everything else. The archives come first on each
# command line, so mold drops the shared libraries that follow.
set(sysroot ${LIMBER_BUNDLE}/glibc/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-nostdlib++ -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64 LINKER:--sysroot=${sysroot}
                 LINKER:--as-needed LINKER:--gc-sections @${LIMBER_BUNDLE}/archives.txt
                 -ldl -lm -lpthread -lrt)
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--no-undefined")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH OFF)
set(hide_symbols LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)

# The public headers include these, and the libraries export the part of abseil that they need.
find_path(headers absl/status/statusor.h REQUIRED)
install(DIRECTORY ${headers}/absl ${headers}/dlpack DESTINATION include)
list(TRANSFORM abseil REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
set(find_abseil "")
