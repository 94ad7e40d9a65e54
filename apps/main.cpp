#include <troupe/program.hpp>

int main(int argc, char** argv) { return troupe::Program().main(argc, argv); }
