troupe_library(troupe_schema message.cpp convert.cpp)
troupe_add_schema(troupe_schema troupe.capnp schema)
target_link_libraries(troupe_schema PUBLIC troupe_model troupe::capnp troupe::kj)
