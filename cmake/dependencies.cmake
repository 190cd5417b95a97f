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

# The wire formats of ONNX and TFLite. Only their headers are used.
kestrel_fetch(protozero mapbox/protozero refs/tags/v1.8.1)
kestrel_fetch(flatbuffers google/flatbuffers refs/tags/v23.5.26)

# Of XNNPACK, only the micro-kernels that src/kernels/conv/xnnpack.cc and src/kernels/bytes call.
set(architecture wasmsimd)
set(byte_tiles 4c2s4-minmax-wasmsimd-dot16x2-ld128)
if(KESTREL_RELAXED_SIMD)
  set(architecture wasmrelaxedsimd-fma)
  list(APPEND byte_tiles 8c8-minmax-wasmsdot-u2 8c8-minmax-wasmusdot-u2)
endif()
set(microkernels 4p8c 9p8c 25p8c)
list(TRANSFORM microkernels REPLACE ".+" "f32-dwconv/gen/f32-dwconv-\\0-${architecture}.c")
foreach(tile ${byte_tiles})
  foreach(rows 1 4)
    list(APPEND microkernels qd8-f32-qc8w-gemm/gen/qd8-f32-qc8w-gemm-${rows}x${tile}.c)
  endforeach()
endforeach()
foreach(byte s8 u8)
  list(APPEND microkernels
    q${byte}-vadd/gen/q${byte}-vadd-minmax-wasmsimd-u16.c
    q${byte}-vmul/gen/q${byte}-vmul-minmax-fp32-wasmsimd-mul32-ld64-u8.c
    ${byte}-ibilinear/gen/${byte}-ibilinear-wasmsimd-dot16x2-c8.c)
endforeach()
list(APPEND microkernels x8-lut/gen/x8-lut-scalar-u4.c)
list(TRANSFORM microkernels PREPEND ${xnnpack_SOURCE_DIR}/src/)

add_library(xnnpack STATIC ${microkernels})
target_include_directories(xnnpack SYSTEM
  PRIVATE ${xnnpack_SOURCE_DIR}/include ${xnnpack_SOURCE_DIR}/src ${pthreadpool_SOURCE_DIR}/include)
target_compile_definitions(xnnpack PRIVATE XNN_LOG_LEVEL=0 _GNU_SOURCE NDEBUG)
# xnnpack/math.h calls rint without including math.h.
target_compile_options(xnnpack PRIVATE
  ${KESTREL_FEATURES} ${KESTREL_KERNEL_OPT} -w "SHELL:-include math.h")
