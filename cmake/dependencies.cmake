# XNNPACK's and pthreadpool's own CMake files do not support threads under Emscripten, so only
# their sources are fetched (SOURCE_SUBDIR names a folder with no CMakeLists.txt).
include(FetchContent)

function(kestrel_fetch name repository commit)
  FetchContent_Declare(${name}
    URL https://github.com/${repository}/archive/${commit}.tar.gz
    DOWNLOAD_EXTRACT_TIMESTAMP OFF
    SOURCE_SUBDIR sources-only)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

kestrel_fetch(xnnpack google/XNNPACK 4ea82e595b36106653175dcb04b2aa532660d0d8)
kestrel_fetch(pthreadpool Maratyszcza/pthreadpool 560c60d342a76076f0557a3946924c6478470044)
kestrel_fetch(fxdiv Maratyszcza/FXdiv b408327ac2a15ec3e43352421954f5b1967701d1)

# pthreadpool without its threads: src/runtime supplies pthreadpool_parallelize, and for that
# needs the private headers.
add_library(pthreadpool STATIC
  ${pthreadpool_SOURCE_DIR}/src/portable-api.c
  ${pthreadpool_SOURCE_DIR}/src/memory.c)
target_include_directories(pthreadpool SYSTEM PUBLIC
  ${pthreadpool_SOURCE_DIR}/include ${pthreadpool_SOURCE_DIR}/src ${fxdiv_SOURCE_DIR}/include)
target_compile_definitions(pthreadpool PUBLIC
  PTHREADPOOL_USE_CPUINFO=0 PTHREADPOOL_NO_DEPRECATED_API PRIVATE _GNU_SOURCE NDEBUG)
target_compile_options(pthreadpool PRIVATE ${KESTREL_FEATURES} ${KESTREL_OPT} -w)

# Of XNNPACK, only the float32 NHWC convolution operator and the micro-kernels that it can pick.
set(microkernels)
set(architectures wasmsimd)
if(KESTREL_RELAXED_SIMD)
  list(APPEND architectures wasmrelaxedsimd)
endif()
foreach(architecture ${architectures})
  include(${xnnpack_SOURCE_DIR}/cmake/gen/${architecture}_microkernels.cmake)
  string(TOUPPER ${architecture} architecture)
  list(APPEND microkernels ${PROD_${architecture}_MICROKERNEL_SRCS})
endforeach()
list(FILTER microkernels INCLUDE REGEX "^src/(f32-(gemm|igemm|dwconv|vmulcaddc)|x32-packw)/")
# One translation unit, since starting the compiler costs more than compiling a micro-kernel.
list(TRANSFORM microkernels REPLACE "^src/(.+)" "#include \"\\1\"\n")
string(JOIN "" microkernels ${microkernels})
set(microkernels_file ${CMAKE_CURRENT_BINARY_DIR}/xnnpack_microkernels.c)
file(CONFIGURE OUTPUT ${microkernels_file} CONTENT "${microkernels}")
set_source_files_properties(${microkernels_file} PROPERTIES COMPILE_OPTIONS "${KESTREL_KERNEL_OPT}")

set(operator_sources
  allocator.c cache.c indirection.c init.c memory.c microkernel-utils.c microparams-init.c mutex.c
  operator-delete.c operator-run.c operator-utils.c params.c operators/convolution-nhwc.c
  configs/dwconv-config.c configs/gemm-config.c configs/hardware-config.c
  configs/vmulcaddc-config.c enums/microkernel-type.c enums/operator-type.c reference/packing.cc)
list(TRANSFORM operator_sources PREPEND ${xnnpack_SOURCE_DIR}/src/)

add_library(xnnpack STATIC ${operator_sources} ${microkernels_file})
target_include_directories(xnnpack SYSTEM
  PUBLIC ${xnnpack_SOURCE_DIR}/include PRIVATE ${xnnpack_SOURCE_DIR}/src)
target_compile_definitions(xnnpack PRIVATE
  XNN_LOG_LEVEL=0 XNN_ENABLE_CPUINFO=0 XNN_ENABLE_GEMM_M_SPECIALIZATION=1 _GNU_SOURCE NDEBUG)
# xnnpack/math.h calls rint without including math.h.
target_compile_options(xnnpack PRIVATE ${KESTREL_FEATURES} ${KESTREL_OPT} -w "SHELL:-include math.h")
target_link_libraries(xnnpack PUBLIC pthreadpool)
if(KESTREL_SANITIZE)
  # XNNPACK calls its tasks and micro-kernels through pointers of a more general type, and offsets
  # null pointers that it never reads. AddressSanitizer stays on.
  target_compile_options(xnnpack PRIVATE -fno-sanitize=undefined)
  target_compile_options(pthreadpool PRIVATE -fno-sanitize=function)
endif()
