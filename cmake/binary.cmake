# kestrel.wasm, the binary that ships. It imports a shared memory, a clock and a reader from js/loader.
# Emscripten refuses STANDALONE_WASM with a shared memory, so this is an ordinary link whose
# JavaScript goes unused, and src/standalone defines the few functions that it would supply.
add_executable(kestrel_wasm
  src/standalone/caches.cc src/standalone/files.c src/standalone/heap.cc
  src/standalone/runtime.c src/standalone/uploads.cc src/standalone/worker.cc)
set_target_properties(kestrel_wasm PROPERTIES OUTPUT_NAME kestrel LINKER_LANGUAGE CXX)
target_compile_options(kestrel_wasm PRIVATE ${KESTREL_STRICT} ${KESTREL_OPT})
# Nothing calls the ABI from inside, so the archive is linked whole. KESTREL_API marks the exports.
target_link_libraries(kestrel_wasm PRIVATE -Wl,--whole-archive kestrel -Wl,--no-whole-archive)
target_link_options(kestrel_wasm PRIVATE ${KESTREL_LINK} ${KESTREL_SHRINK}
  --no-entry -sSHARED_MEMORY -sIMPORTED_MEMORY
  -sINITIAL_MEMORY=2MB # INITIAL_PAGES in js/loader/memory.ts
  # scripts/lib/package.mjs checks the imports against what the shim supplies.
  -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0
  # The shim allocates lists and stacks, and the tests count the bytes in use.
  -sEXPORTED_FUNCTIONS=_malloc,_free,_mallinfo,__emscripten_stack_restore)

# For the download's sake, equal functions are folded, which the linker cannot do, and similar ones
# brought together. Neither changes a function's code.
if(NOT KESTREL_FUNCTION_NAMES)
  execute_process(COMMAND ${EMSCRIPTEN_ROOT_PATH}/em-config BINARYEN_ROOT
    OUTPUT_VARIABLE binaryen OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(features bulk-memory bulk-memory-opt exception-handling multivalue mutable-globals
    nontrapping-float-to-int reference-types relaxed-simd sign-ext simd threads)
  list(TRANSFORM features PREPEND --enable-)
  set(rewrite ${binaryen}/bin/wasm-opt ${features} kestrel.wasm -o kestrel.wasm)
  add_custom_command(TARGET kestrel_wasm POST_BUILD
    COMMAND ${rewrite} --duplicate-function-elimination --remove-unused-module-elements
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${PROJECT_SOURCE_DIR}/scripts/rank-functions.mjs
            kestrel.wasm
    COMMAND ${rewrite} --reorder-functions-by-name)
endif()
