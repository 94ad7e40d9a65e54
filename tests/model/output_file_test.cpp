#include "apps/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "apps/job_inputs.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

void write_to(const std::string& path, std::string_view text) {
  OutputFile("--output", path).write([&](WriteFile& file) { file.append(text); });
}

struct stat status_of(const std::string& path) {
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  return status;
}

}  // namespace

TEST_CASE("output file: a link stays, and its target is written") {
  const Folder folder;
  folder.write("there", "old");
  for (const std::string target : {"there", "not/there"}) {
    fs::create_symlink(target, folder / "link");
    write_to(folder / "link", "new");
    CHECK(fs::is_symlink(folder / "link"));
    CHECK(folder.read(target) == "new");
    fs::remove(folder / "link");
  }
}

TEST_CASE("output file: a pipe and an open descriptor are written into") {
  const Folder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const int reader = open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  write_to(folder / "pipe", "new");
  std::string received(3, ' ');
  CHECK(read(reader, received.data(), received.size()) == 3);
  CHECK(received == "new");
  CHECK(fs::is_fifo(folder / "pipe"));
  close(reader);

  const int appender = open(folder.write("log", "old ").c_str(), O_WRONLY | O_APPEND);
  write_to(fmt::format("/dev/fd/{}", appender), "new");
  CHECK(folder.read("log") == "old new");
  close(appender);
}

TEST_CASE("output file: a file keeps its mode and owner, and its replacement starts private") {
  const Folder folder;
  const std::string path = folder.write("out/model", "old");
  REQUIRE(chmod(path.c_str(), 0640) == 0);
  if (geteuid() == 0) REQUIRE(chown(path.c_str(), 1234, 5678) == 0);
  const struct stat before = status_of(path);
  OutputFile("--output", path).write([&](WriteFile& file) {
    file.append("new");
    CHECK(folder.read("out/model") == "old");
    for (const auto& entry : fs::directory_iterator(folder / "out")) {
      CHECK((status_of(entry.path()).st_mode & ~before.st_mode) == 0);
    }
  });
  const struct stat after = status_of(path);
  CHECK(folder.read("out/model") == "new");
  CHECK(after.st_mode == before.st_mode);
  CHECK(after.st_uid == before.st_uid);
  CHECK(after.st_gid == before.st_gid);
}

TEST_CASE("output file: a failure leaves the old file and nothing else") {
  const Folder folder;
  const OutputFile output("--output", folder.write("out/model", "old"));
  CHECK_THROWS(output.write([](WriteFile& file) {
    file.append("half");
    throw Failure("the disk is full");
  }));
  CHECK(folder.read("out/model") == "old");
  CHECK(disk().list(folder / "out").size() == 1);
}

TEST_CASE("output file: what cannot be written is refused at once") {
  const Folder folder;
  fs::permissions(folder.write("locked", "old"), fs::perms::owner_read);
  fs::create_symlink("loop", folder / "loop");
  for (const auto& [name, complaint] :
       std::vector<std::pair<std::string, std::string>>{{"locked", "is read-only"},
                                                        {".", "is a folder"},
                                                        {"new/", "is a folder"},
                                                        {"loop", "form a loop"},
                                                        {"locked/model", "cannot be written"},
                                                        {"new/../locked", "does not exist"}}) {
    const std::string path = folder / name;
    CHECK_HAS(error_of([&] { const OutputFile output("--output", path); }), complaint);
  }
}

TEST_CASE("output file: a job's inputs are known under any name") {
  const Folder folder;
  const std::vector<std::string> inputs{"data/1.csv",
                                        "eval.csv",
                                        "shops.txt",
                                        "tf/ckpt-5.index",
                                        "tf/ckpt-5.data-00000-of-00001",
                                        "model/checkpoint-7/manifest.json"};
  for (const std::string& name : inputs) folder.write(name, "a\n");
  const Job job = folder.job(R"(
data: {train: [gone.csv, data/*.csv], eval: eval.csv, label: y}
features: {type: vocabulary, column: shop, file: shops.txt}
model: {}
warm_start: {from: tf/ckpt-5})");
  const auto error = [&](const std::string& name) {
    return error_of(
        [&] { require_not_an_input("--output", folder / name, job, folder / "job.yaml"); });
  };
  for (const std::string& name : inputs) CHECK_HAS(error(name), "would overwrite");

  fs::create_symlink("eval.csv", folder / "soft");
  fs::create_hard_link(folder / "eval.csv", folder / "hard");
  for (const char* name : {"job.yaml", "soft", "hard", "data/../eval.csv"}) {
    CHECK_HAS(error(name), "would overwrite");
  }
  for (const char* name : {"model/model.onnx", "data/model.onnx", "tf/model.onnx"}) {
    folder.write(name, "an earlier export");
    CHECK(error(name).empty());
  }
}

}  // namespace troupe::test
