# Only sources are fetched (SOURCE_SUBDIR names a folder with no CMakeLists.txt), since XNNPACK's own
# CMake files do not support threads under Emscripten.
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
# For a header that XNNPACK's headers include. None of its code is linked.
kestrel_fetch(pthreadpool Maratyszcza/pthreadpool 560c60d342a76076f0557a3946924c6478470044)

# Of XNNPACK, only the float32 depthwise micro-kernels that src/kernels/conv/xnnpack.cc calls.
if(KESTREL_RELAXED_SIMD)
  set(architecture wasmrelaxedsimd-fma)
else()
  set(architecture wasmsimd)
endif()
set(microkernels 4p8c 9p8c 25p8c)
list(TRANSFORM microkernels REPLACE ".+"
  "${xnnpack_SOURCE_DIR}/src/f32-dwconv/gen/f32-dwconv-\\0-${architecture}.c")

add_library(xnnpack STATIC ${microkernels})
target_include_directories(xnnpack SYSTEM
  PRIVATE ${xnnpack_SOURCE_DIR}/include ${xnnpack_SOURCE_DIR}/src ${pthreadpool_SOURCE_DIR}/include)
target_compile_definitions(xnnpack PRIVATE XNN_LOG_LEVEL=0 _GNU_SOURCE NDEBUG)
# xnnpack/math.h calls rint without including math.h.
target_compile_options(xnnpack PRIVATE
  ${KESTREL_FEATURES} ${KESTREL_KERNEL_OPT} -w "SHELL:-include math.h")
