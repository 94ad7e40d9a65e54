cmake_minimum_required(VERSION 3.25)
project(troupe VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Distributed training on parameter servers, built from actors")

option(TROUPE_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_CUDA "Build the CUDA back end if nvcc is found" ON)
option(TROUPE_WERROR "Treat warnings as errors" OFF)
set(TROUPE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/CapnpGenerate.cmake)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)

add_subdirectory(kernels)
add_subdirectory(model)
add_subdirectory(schema)
add_subdirectory(actors)
add_subdirectory(apps)

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples/cpp)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
