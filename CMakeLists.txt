cmake_minimum_required(VERSION 3.24)
project(kestrel LANGUAGES C CXX)

if(NOT EMSCRIPTEN)
  message(FATAL_ERROR "Kestrel is built with Emscripten: run `npm run build`, or `emcmake cmake`.")
endif()

option(KESTREL_RELAXED_SIMD "Use relaxed SIMD instructions" OFF)
option(KESTREL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KESTREL_FUNCTION_NAMES "Keep function names in kestrel.wasm, for profiling" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)

# Parsing the standard headers takes longer than compiling most files.
function(kestrel_precompile target)
  foreach(header algorithm array cmath cstring limits memory optional span vector wasm_simd128.h
          ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()

# The library. Its kernels are a target of their own, since they are built for speed.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
add_library(kestrel_kernels OBJECT ${kernel_sources})
target_include_directories(kestrel_kernels PRIVATE src)
target_compile_options(kestrel_kernels PRIVATE
  ${KESTREL_FEATURES} ${KESTREL_STRICT} ${KESTREL_KERNEL_OPT})
target_link_libraries(kestrel_kernels PRIVATE xnnpack)
kestrel_precompile(kestrel_kernels)

# The models too, since they are built for size alone. Arithmetic on a damaged file's sizes wraps,
# and the ops then refuse the result.
file(GLOB_RECURSE model_sources CONFIGURE_DEPENDS src/models/*.cc)
add_library(kestrel_models OBJECT ${model_sources})
target_include_directories(kestrel_models PRIVATE src)
target_include_directories(kestrel_models SYSTEM
  PRIVATE ${protozero_SOURCE_DIR}/include ${flatbuffers_SOURCE_DIR}/include)
target_compile_definitions(kestrel_models PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_compile_options(kestrel_models PRIVATE
  ${KESTREL_FEATURES} ${KESTREL_STRICT} ${KESTREL_COLD_OPT} -fwrapv)
kestrel_precompile(kestrel_models list map string)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(kernels|models|standalone)/")
add_library(kestrel STATIC ${sources} $<TARGET_OBJECTS:kestrel_kernels> $<TARGET_OBJECTS:kestrel_models>)
add_library(kestrel::kestrel ALIAS kestrel)
target_include_directories(kestrel PUBLIC src)
target_compile_options(kestrel PUBLIC ${KESTREL_FEATURES} PRIVATE ${KESTREL_STRICT} ${KESTREL_OPT})
target_link_options(kestrel INTERFACE -fwasm-exceptions)
target_link_libraries(kestrel PUBLIC xnnpack)
kestrel_precompile(kestrel)

set(cold_sources ${sources})
list(JOIN KESTREL_COLD_SOURCES "|" cold_pattern)
list(FILTER cold_sources INCLUDE REGEX "${cold_pattern}")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS ${KESTREL_COLD_OPT})

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/binary.cmake)
  include(cmake/tests.cmake)
  add_subdirectory(examples/c EXCLUDE_FROM_ALL)
endif()
