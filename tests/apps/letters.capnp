@0xd3b1a2c4e5f60718;

struct Greeting {
  text @0 :Text;
}
