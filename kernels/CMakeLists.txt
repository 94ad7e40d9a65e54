troupe_library(troupe_kernels accelerator.cpp buffer.cpp thread_team.cpp cpu/cpu_device.cpp
               cpu/cpu_kernels.cpp cpu/direct_convolution.cpp)
target_link_libraries(troupe_kernels PUBLIC Threads::Threads)

# Each build gets its own namespaces, Eigen's too, and is always optimized: a function left out of
# line could be picked by the linker for a processor that cannot run it.
function(add_instruction_set isa)
  add_library(troupe_${isa} OBJECT cpu/isa/ops.cpp cpu/isa/product.cpp cpu/isa/update.cpp)
  target_include_directories(troupe_${isa} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(troupe_${isa} PRIVATE Eigen3::Eigen)
  target_compile_definitions(troupe_${isa} PRIVATE NDEBUG TROUPE_ISA=${isa}
                             TROUPE_ISA_NAME="${isa}" Eigen=Eigen_${isa})
  # GCC 12 warns about the undefined vectors inside its own AVX-512 headers.
  target_compile_options(troupe_${isa} PRIVATE -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math
                         -Wno-ignored-attributes -Wno-uninitialized
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> ${ARGN})
  target_sources(troupe_kernels PRIVATE $<TARGET_OBJECTS:troupe_${isa}>)
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -march=x86-64-v3)
  add_instruction_set(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

if(TROUPE_CUDA)
  target_sources(troupe_kernels PRIVATE cuda/blas.cpp cuda/gpu.cpp cuda/launch.cu)
  target_include_directories(troupe_kernels SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  # CMake 3.25.1 does not know that nvcc takes C++20.
  target_compile_options(troupe_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>
    $<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${TROUPE_WERROR}>>:-Werror=all-warnings>)
  # The static runtime looks for the driver only when it is first called.
  target_link_libraries(troupe_kernels PRIVATE $<BUILD_INTERFACE:CUDA::cudart_static>
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/troupe/libcudart_static.a> ${CMAKE_DL_LIBS})
else()
  target_sources(troupe_kernels PRIVATE cuda/no_cuda.cpp)
endif()
