find_program(TROUPE_CAPNP capnp REQUIRED)

# Compiles a Cap'n Proto schema into a target, which includes it as "<folder>/<file>.h".
function(troupe_add_schema target file folder)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/generated)
  get_filename_component(source ${file} ABSOLUTE)
  get_filename_component(source_folder ${source} DIRECTORY)
  get_filename_component(name ${source} NAME)
  set(stem ${root}/${folder}/${name})
  file(MAKE_DIRECTORY ${root}/${folder})
  add_custom_command(OUTPUT ${stem}.h ${stem}.c++ DEPENDS ${source}
    COMMAND ${TROUPE_CAPNP} compile -oc++:${root}/${folder} --src-prefix=${source_folder} ${source})
  target_sources(${target} PRIVATE ${stem}.c++ ${stem}.h)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()
