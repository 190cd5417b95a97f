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

# The library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/standalone/")
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cc)
add_library(kestrel STATIC ${sources})
add_library(kestrel::kestrel ALIAS kestrel)
target_include_directories(kestrel PUBLIC src)
target_compile_options(kestrel PUBLIC ${KESTREL_FEATURES} PRIVATE ${KESTREL_STRICT} ${KESTREL_OPT})
target_link_options(kestrel INTERFACE -fwasm-exceptions)
target_link_libraries(kestrel PUBLIC xnnpack)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "${KESTREL_KERNEL_OPT}")

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/binary.cmake)
  include(cmake/tests.cmake)
endif()
