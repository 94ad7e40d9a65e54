# find_package(troupe) gives the target troupe::troupe and the function troupe_add_schema.

include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CapnpGenerate.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Targets.cmake)
