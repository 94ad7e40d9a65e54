// The whole `troupe` command line, for clusters that have a task with the role `averager`.
#include "moving_average.hpp"

int main(int argc, char** argv) {
  troupe::Program program;
  program.add_actor<MovingAverage>("averager", 0.9F);
  return program.main(argc, argv);
}
