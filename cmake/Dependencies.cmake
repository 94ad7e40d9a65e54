# The libraries that Troupe links. scripts/setup installs them.

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Boost REQUIRED COMPONENTS program_options)

# Debian ships these with no CMake package, or with one that does not load under C++20.
foreach(name caf_core capnp kj kj-async kj-http kj-tls farmhash isal leveldb pcre2-8 utf8proc)
  find_library(TROUPE_${name}_LIBRARY ${name} REQUIRED)
  if(NOT TARGET troupe::${name})
    add_library(troupe::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(troupe::${name} PROPERTIES IMPORTED_LOCATION ${TROUPE_${name}_LIBRARY})
  endif()
endforeach()
