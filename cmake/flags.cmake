# Every compiler and linker flag that decides how fast or how large the result is.

# For every object, the dependencies' too. -pthread turns on atomics and bulk memory.
set(KESTREL_FEATURES -pthread -msimd128 $<$<COMPILE_LANGUAGE:CXX>:-fwasm-exceptions>)
if(KESTREL_RELAXED_SIMD)
  list(APPEND KESTREL_FEATURES -mrelaxed-simd)
endif()

# For our own code. A multiply and an add are fused only where a kernel asks for it.
set(KESTREL_STRICT -Wall -Wextra -Werror -ffp-contract=off $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)

# src/kernels and XNNPACK's micro-kernels are built for speed, and the rest for size.
set(KESTREL_KERNEL_OPT -O3)
set(KESTREL_OPT -Os)
# These run once for each plan, or for rare ops, so their size comes before all else.
set(KESTREL_COLD_OPT -Oz)
set(KESTREL_COLD_SOURCES
  "/graph/(record/(body|trace)|run/(analysis|function|functions|profile))\\.cc$"
  "/graph/plan/(arena|builder|draft|labels|prepare|rules|rules/.*|schedule)\\.cc$"
  "/ops/(blocks|bytes|convolution_gradients|dilation|einsum|elements|functions|images)\\.cc$"
  "/ops/(indexing|normalization|profile|recurrent|resampling|rounding|sorting)\\.cc$")

if(KESTREL_SANITIZE)
  set(KESTREL_SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
  set(KESTREL_KERNEL_OPT -O1)
  set(KESTREL_OPT -O1)
  set(KESTREL_COLD_OPT -O1)
  list(APPEND KESTREL_FEATURES ${KESTREL_SANITIZERS})
else()
  list(APPEND KESTREL_STRICT -DNDEBUG)
endif()

# For every link. It must stay at -O0, with no LTO: higher levels run wasm-opt, which reorders the
# hot loops and slows them. -O0 also puts the stack first, where an overflow traps.
set(KESTREL_LINK
  -O0 -sASSERTIONS=0 -sERROR_ON_WASM_CHANGES_AFTER_LINK -sSTACK_SIZE=1MB
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sABORTING_MALLOC=0)

# For the shipped binary.
if(KESTREL_FUNCTION_NAMES)
  set(KESTREL_SHRINK --profiling-funcs)
else()
  set(KESTREL_SHRINK -Wl,--strip-all,--compress-relocations,-O2)
endif()
