find_package(ZLIB REQUIRED)

# Tests spend their time in the libraries, and compile twice as fast unoptimized.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(troupe_test_support STATIC ${support})
target_link_libraries(troupe_test_support PUBLIC troupe PRIVATE ZLIB::ZLIB)
target_compile_definitions(troupe_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One program for each folder.
foreach(suite kernels conformance model actors apps)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE troupe_test_support)
  add_test(NAME ${suite} COMMAND test_${suite})
  set_tests_properties(${suite} PROPERTIES TIMEOUT 900)
endforeach()

# A troupe whose ps have no duplicate check, which the simulator must catch.
set(store ${PROJECT_SOURCE_DIR}/actors/ps/store.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${store})
file(READ ${store} text)
string(REPLACE "count == ledger_.expected(unit, lane)" "count <= ledger_.expected(unit, lane)"
       text "${text}")
file(CONFIGURE OUTPUT planted_store.cpp CONTENT "${text}" @ONLY)
add_executable(troupe_with_planted_fault ${PROJECT_SOURCE_DIR}/apps/main.cpp planted_store.cpp)
target_link_libraries(troupe_with_planted_fault PRIVATE troupe)

add_dependencies(test_apps troupe_binary troupe_with_planted_fault example_two_devices
                 example_custom_parts example_moving_average)
troupe_add_schema(test_apps apps/letters.capnp .)
