# A small library and its tests. The tests of the gate edit a copy, and build that.
cmake_minimum_required(VERSION 3.16)
project(kv C)
find_package(Threads REQUIRED)

add_library(kv kv.c)
add_executable(kv_test kv_test.c)
target_link_libraries(kv_test kv Threads::Threads)

enable_testing()
foreach(name put get overwrite threads)
	add_test(NAME ${name} COMMAND kv_test ${name})
endforeach()
add_test(NAME load COMMAND kv_test load ${CMAKE_SOURCE_DIR}/kv.h ${CMAKE_SOURCE_DIR})
add_test(NAME save COMMAND sh -c "f=$(mktemp) && ./kv_test save $f && rm $f")
