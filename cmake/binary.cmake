# kestrel.wasm, the binary that ships. It imports a shared memory and a clock from js/loader.
# Emscripten refuses STANDALONE_WASM with a shared memory, so this is an ordinary link whose
# JavaScript goes unused, and src/standalone defines the few functions that it would supply.
add_executable(kestrel_linked src/standalone/runtime.c)
set_target_properties(kestrel_linked PROPERTIES LINKER_LANGUAGE CXX)
target_compile_options(kestrel_linked PRIVATE ${KESTREL_STRICT} ${KESTREL_OPT})
# Nothing calls the ABI from inside, so the archive is linked whole. KESTREL_API marks the exports.
target_link_libraries(kestrel_linked PRIVATE -Wl,--whole-archive kestrel -Wl,--no-whole-archive)
target_link_options(kestrel_linked PRIVATE ${KESTREL_LINK}
  --no-entry -sSHARED_MEMORY -sIMPORTED_MEMORY
  -sINITIAL_MEMORY=2MB # INITIAL_PAGES in js/loader/memory.ts
  -sEXPORTED_FUNCTIONS=_malloc,_free,__emscripten_stack_restore)

execute_process(COMMAND ${EMSCRIPTEN_ROOT_PATH}/em-config BINARYEN_ROOT
  OUTPUT_VARIABLE binaryen OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(wasm_features threads bulk-memory simd exception-handling sign-ext mutable-globals
  nontrapping-float-to-int reference-types multivalue)
if(KESTREL_RELAXED_SIMD)
  list(APPEND wasm_features relaxed-simd)
endif()
list(TRANSFORM wasm_features PREPEND --enable-)
add_custom_command(OUTPUT kestrel.wasm
  COMMAND ${binaryen}/bin/wasm-opt kestrel_linked.wasm -o kestrel.wasm
    ${wasm_features} ${KESTREL_WASM_OPT} --strip-producers --strip-target-features
    $<IF:$<BOOL:${KESTREL_FUNCTION_NAMES}>,--debuginfo,--strip-debug>
  DEPENDS kestrel_linked
  VERBATIM)
add_custom_target(kestrel_wasm ALL DEPENDS kestrel.wasm)
