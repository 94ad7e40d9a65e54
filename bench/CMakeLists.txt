foreach(name products round_trips)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE troupe)
endforeach()
