file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
troupe_library(troupe ${sources})
add_library(troupe::troupe ALIAS troupe)
target_include_directories(troupe PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                         $<INSTALL_INTERFACE:include>)
target_link_libraries(troupe PUBLIC troupe_actors PRIVATE Boost::program_options)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS
                            TROUPE_VERSION="${PROJECT_VERSION}")

add_executable(troupe_binary main.cpp)
set_target_properties(troupe_binary PROPERTIES OUTPUT_NAME troupe EXPORT_NAME binary)
target_link_libraries(troupe_binary PRIVATE troupe)
