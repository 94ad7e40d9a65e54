file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
troupe_library(troupe_actors ${sources})
target_link_libraries(troupe_actors PUBLIC troupe_schema troupe::caf_core troupe::kj-async
                      PRIVATE troupe::kj-tls troupe::kj-http OpenSSL::Crypto)
