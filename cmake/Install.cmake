# `cmake --install`, the CMake package, and with `cpack` two Debian packages.

include(CMakePackageConfigHelpers)

# The program describes itself, so these cannot fall behind it.
function(install_description what name destination)
  set(file ${PROJECT_BINARY_DIR}/share/${name})
  add_custom_command(OUTPUT ${file} DEPENDS troupe_binary
                     COMMAND troupe_binary describe ${what} > ${file})
  add_custom_target(troupe_${what}_file ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${destination} COMPONENT program)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
install(TARGETS troupe_binary DESTINATION bin COMPONENT program)
install_description(man troupe.1 share/man/man1)
install_description(completion troupe share/bash-completion/completions)
install_description(schema job.schema.json share/troupe)
install(DIRECTORY examples DESTINATION share/troupe COMPONENT program PATTERN runs EXCLUDE)
install(DIRECTORY docs DESTINATION share/doc/troupe COMPONENT program)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/troupe COMPONENT program)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS troupe troupe_actors troupe_schema troupe_model troupe_kernels
        EXPORT troupe DESTINATION lib/troupe)
install(EXPORT troupe NAMESPACE troupe:: FILE Targets.cmake DESTINATION lib/cmake/troupe)
install(DIRECTORY apps/troupe/ actors kernels model schema ${PROJECT_BINARY_DIR}/schema/generated/
        DESTINATION include/troupe FILES_MATCHING PATTERN *.hpp PATTERN *.capnp.h)
write_basic_package_version_file(troupeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/troupeConfig.cmake cmake/Dependencies.cmake cmake/CapnpGenerate.cmake
              ${PROJECT_BINARY_DIR}/troupeConfigVersion.cmake DESTINATION lib/cmake/troupe)
if(TROUPE_CUDA)
  install(FILES $<TARGET_FILE:CUDA::cudart_static> DESTINATION lib/troupe)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Troupe project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME troupe)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS dataset-fashion-mnist)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libtroupe-dev)
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS capnproto libboost-program-options-dev
       libcaf-dev libcapnp-dev libfarmhash-dev libfmt-dev libisal-dev libleveldb-dev libpcre2-dev
       libssl-dev libutf8proc-dev libyaml-cpp-dev)
include(CPack)
