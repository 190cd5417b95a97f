# `npm run example:c` builds and runs these. See docs/c-abi.md.
cmake_minimum_required(VERSION 3.24)
project(kestrel_examples LANGUAGES C CXX)

if(NOT TARGET kestrel::kestrel)
  add_subdirectory(../.. kestrel)
endif()

add_executable(edges edges.c)
target_compile_options(edges PRIVATE -Wall -Wextra -Werror)
target_link_libraries(edges PRIVATE kestrel::kestrel)
target_link_options(edges PRIVATE -pthread -sEXIT_RUNTIME -sASSERTIONS=0)

# A model needs a heap that grows and a larger stack. NODERAWFS lets fopen see the real files.
add_executable(run_model run_model.c)
target_compile_options(run_model PRIVATE -Wall -Wextra -Werror)
target_link_libraries(run_model PRIVATE kestrel::kestrel)
target_link_options(run_model PRIVATE -pthread -sEXIT_RUNTIME -sASSERTIONS=0 -sNODERAWFS
  -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -Wno-pthreads-mem-growth)
