find_package(ZLIB REQUIRED)

# Tests spend their time in the libraries, and compile twice as fast unoptimized.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(troupe_test_support STATIC ${support})
target_link_libraries(troupe_test_support PUBLIC troupe PRIVATE ZLIB::ZLIB)
target_compile_definitions(troupe_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One program for each folder.
foreach(suite conformance)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE troupe_test_support)
  add_test(NAME ${suite} COMMAND test_${suite})
  set_tests_properties(${suite} PROPERTIES TIMEOUT 900)
endforeach()
