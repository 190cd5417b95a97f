# emcmake cmake -S examples/c -B build/example && cmake --build build/example
# node build/example/edges.js
cmake_minimum_required(VERSION 3.24)
project(edges LANGUAGES C CXX)

if(NOT TARGET kestrel::kestrel)
  add_subdirectory(../.. kestrel)
endif()

add_executable(edges edges.c)
target_compile_options(edges PRIVATE -Wall -Wextra -Werror)
target_link_libraries(edges PRIVATE kestrel::kestrel)
target_link_options(edges PRIVATE -pthread -sEXIT_RUNTIME -sASSERTIONS=0)
