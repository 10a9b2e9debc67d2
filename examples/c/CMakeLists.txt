cmake_minimum_required(VERSION 3.25)
project(examples C)
find_package(Limber REQUIRED)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE Limber::small_runtime)

if(TARGET Limber::runtime)
  add_executable(classify classify.c)
  target_link_libraries(classify PRIVATE Limber::runtime)
endif()
