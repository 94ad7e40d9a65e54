file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
troupe_library(troupe_model ${sources})
target_link_libraries(troupe_model PUBLIC troupe_kernels fmt::fmt
                      PRIVATE yaml-cpp troupe::farmhash troupe::isal troupe::leveldb
                              troupe::pcre2-8 troupe::utf8proc)
target_include_directories(troupe_model SYSTEM PRIVATE ${EIGEN3_INCLUDE_DIR})
set_source_files_properties(number_type.cpp PROPERTIES COMPILE_OPTIONS -O3)
