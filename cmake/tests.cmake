# Programs that run under Node, with Emscripten's own JavaScript and threads.
kestrel_fetch(googletest google/googletest 6910c9d9165801d8827d628cb72eb7ea9dd538c5) # 1.16.0

add_library(gtest STATIC EXCLUDE_FROM_ALL
  ${googletest_SOURCE_DIR}/googletest/src/gtest-all.cc
  ${googletest_SOURCE_DIR}/googletest/src/gtest_main.cc
  ${googletest_SOURCE_DIR}/googlemock/src/gmock-all.cc)
foreach(part googletest googlemock)
  target_include_directories(gtest SYSTEM
    PUBLIC ${googletest_SOURCE_DIR}/${part}/include PRIVATE ${googletest_SOURCE_DIR}/${part})
endforeach()
target_compile_options(gtest PRIVATE ${KESTREL_FEATURES} -O0 -fno-rtti -w)

function(kestrel_node_program name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${name} PRIVATE tests/cpp)
  target_compile_options(${name} PRIVATE ${KESTREL_STRICT} -O1)
  target_link_libraries(${name} PRIVATE kestrel)
  # main() runs on a thread of its own, so that it can start others and wait for them. Those get
  # the stack that js/loader gives a worker.
  target_link_options(${name} PRIVATE ${KESTREL_LINK} ${KESTREL_SANITIZERS} --profiling-funcs
    -pthread -sPROXY_TO_PTHREAD -sDEFAULT_PTHREAD_STACK_SIZE=256KB -Wno-pthreads-mem-growth
    -sENVIRONMENT=node,worker -sEXIT_RUNTIME -sINITIAL_MEMORY=32MB)
endfunction()

# The random calls and the failing heap, which the tests and the fuzzer share.
file(GLOB exercise_sources CONFIGURE_DEPENDS tests/cpp/reliability/*.cc)
list(FILTER exercise_sources EXCLUDE REGEX "_test\\.cc$")
add_library(exercise OBJECT EXCLUDE_FROM_ALL ${exercise_sources})
target_include_directories(exercise PRIVATE tests/cpp)
target_include_directories(exercise SYSTEM
  PRIVATE ${protozero_SOURCE_DIR}/include ${flatbuffers_SOURCE_DIR}/include)
target_compile_definitions(exercise PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_compile_options(exercise PRIVATE ${KESTREL_STRICT} -O1)
target_link_libraries(exercise PRIVATE kestrel)
kestrel_precompile(exercise functional map random string)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*_test.cc tests/cpp/support/*.cc)
kestrel_node_program(kestrel_tests ${test_sources})
target_link_libraries(kestrel_tests PRIVATE exercise gtest)
kestrel_precompile(kestrel_tests functional random thread gtest/gtest.h)

kestrel_node_program(kestrel_fuzz tests/fuzz/main.cc)
target_link_libraries(kestrel_fuzz PRIVATE exercise)

kestrel_node_program(kestrel_byte_tiles bench/sections/byte-tiles.cc)

if(KESTREL_SANITIZE)
  # These checks slow the compiler most, and it is the library that they are for.
  set_source_files_properties(${exercise_sources} ${test_sources}
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=undefined)
endif()
