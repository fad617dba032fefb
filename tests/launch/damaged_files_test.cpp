/// Damaged and foreign files, as each command meets them. tests/oracles/test_h5py.py has the edited ones.
#include <hdf5.h>
#include <sys/stat.h>

#include <fstream>
#include <random>

#include "io/storage/hdf5.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using Harm = std::function<void(const fs::path&)>;

/// Each of these takes the place of a file that is gone.
const std::map<std::string, Harm> impostors = {
    {"nothing", [](const fs::path&) {}},
    {"an empty file", [](const fs::path& file) { std::ofstream(file).flush(); }},
    {"text", [](const fs::path& file) { std::ofstream(file) << std::string(1 << 20, 'a'); }},
    {"a folder", [](const fs::path& file) { fs::create_directory(file); }},
    {"a pipe", [](const fs::path& file) { mkfifo(file.c_str(), 0600); }},
    {"a link to nothing", [](const fs::path& file) { fs::create_symlink("absent", file); }},
    {"another program's HDF5",
     [](const fs::path& file) { H5Fclose(H5Fcreate(file.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)); }},
    {"another kind of heddle's", [](const fs::path& file) {
       Hdf5Writer(file, {"sample", 1, Format::Checksums::per_chunk}).close();
     }}};

class Damage : public testing::Test {
 protected:
  Damage() { small.train("run", {"--train.steps", "1"}); }

  std::vector<Words> readers_of_model(const std::string& path) const {
    return {{"inspect", path, "--verify"},
            {"average", path, "--out", small.path("mean.h5")},
            small.training("tuned") + Words{"--init", path},
            {"translate", path, "--device", "cpu", "--threads", "1"},
            {"score", path, "--device", "cpu", "--threads", "1", "--src", small.path("valid.src"), "--tgt",
             small.path("valid.tgt")}};
  }

  std::vector<Words> readers_of_data() const {
    return {{"inspect", small.path("data"), "--verify"}, small.training("another")};
  }

  /// Runs `expect` while the file is harmed.
  void with_harm(const fs::path& file, const Harm& harm, const std::function<void()>& expect) const {
    fs::copy_file(file, small.path("sound"));
    harm(file);
    expect();
    fs::remove_all(file);
    fs::rename(small.path("sound"), file);
  }

  static void expect_refusals(const fs::path& file, const std::vector<Words>& commands) {
    for (const Words& command : commands) {
      const Outcome outcome = run(program() + command);
      EXPECT_THAT(outcome, Exits(2, file.parent_path(), file.filename())) << command.front();
      EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("HDF5-DIAG"))) << command.front();
      EXPECT_EQ(outcome.out, "") << command.front();
    }
  }

  void expect_every_harm_to_be_named(const fs::path& file, const std::vector<Words>& commands) const {
    std::map<std::string, Harm> harms = {
        {"a cut", [](const fs::path& path) { fs::resize_file(path, fs::file_size(path) / 2); }},
        {"a flipped bit", [](const fs::path& path) { flip_bit(path, 20); }}};
    for (const auto& [name, impostor] : impostors) {
      harms[name] = [&put = impostor](const fs::path& path) {
        fs::remove(path);
        put(path);
      };
    }
    for (const auto& [name, harm] : harms) {
      SCOPED_TRACE(name + " at " + file.string());
      with_harm(file, harm, [&] { expect_refusals(file, commands); });
    }
  }

  SmallRun small;
  fs::path model = small.path("run/model.h5");
  fs::path checkpoint = small.checkpoint("run", 1);
  std::vector<fs::path> data_files = {small.path("data/dataset.h5"), small.path("data/vocabulary.model"),
                                      small.path("data/train-00000.h5"), small.path("data/valid-00000.h5")};
};

TEST_F(Damage, ToAModelIsNamedByEveryCommand) {
  expect_every_harm_to_be_named(model, readers_of_model(model));
}

TEST_F(Damage, ToACheckpointIsNamedByEveryCommand) {
  std::vector<Words> commands = readers_of_model(checkpoint);
  commands.push_back({"inspect", small.path("run"), "--verify"});
  commands.push_back(small.training("run"));
  for (const char* file : {"index.h5", "rank-00000.h5"})
    expect_every_harm_to_be_named(checkpoint / file, commands);
}

TEST_F(Damage, ToADatasetIsNamedByEveryCommand) {
  for (const fs::path& file : data_files) expect_every_harm_to_be_named(file, readers_of_data());
}

TEST_F(Damage, IsNotClaimedOfANewerFormat) {
  const auto newer = [](const Format& format) {
    return [format](const fs::path& file) { Hdf5Writer(file, format).close(); };
  };
  const auto expect_advice = [](const std::vector<Words>& commands) {
    for (const Words& command : commands) {
      EXPECT_THAT(run(program() + command), Exits(2, ".h5 has format version 99", "use a newer heddle"));
    }
  };
  with_harm(model, newer({"model", 99, Format::Checksums::per_chunk}),
            [&] { expect_advice(readers_of_model(model)); });
  with_harm(checkpoint / "index.h5", newer({"checkpoint index", 99, Format::Checksums::whole_file}),
            [&] { expect_advice(readers_of_model(checkpoint)); });
  with_harm(data_files.front(), newer({"dataset index", 99, Format::Checksums::whole_file}),
            [&] { expect_advice(readers_of_data()); });
}

TEST_F(Damage, OfOneBitAnywhereIsFoundOrChangesNothing) {
  std::mt19937 random(1);
  const Harm flip_any = [&](const fs::path& file) { flip_bit(file, random() % fs::file_size(file)); };
  for (int flips = 0; flips < 10; ++flips) {
    for (const fs::path& file : data_files) {
      with_harm(file, flip_any, [&] { expect_refusals(file, readers_of_data()); });
    }
    for (const fs::path& file : {checkpoint / "index.h5", checkpoint / "rank-00000.h5"}) {
      with_harm(file, flip_any, [&] { expect_refusals(file, {{"inspect", small.path("run"), "--verify"}}); });
    }
  }

  // A model.h5 has bytes that HDF5 never reads. The mean of one model is a copy of all that it does read.
  const std::string sound = contents(model);
  for (int flips = 0; flips < 100; ++flips) {
    with_harm(model, flip_any, [&] {
      if (run_heddle({"inspect", model, "--verify"}).status != 0) {
        return expect_refusals(model, {readers_of_model(model)[flips % 5]});
      }
      output_of({"average", model, "--out", small.path("mean.h5")});
      EXPECT_TRUE(contents(small.path("mean.h5")) == sound) << "flip " << flips;
    });
  }
}

TEST_F(Damage, OfOneBitInAVocabularyFileNeverCrashesPrepare) {
  // Such a file has no checksum, so some flips give another vocabulary.
  std::mt19937 random(1);
  const fs::path file = data_files[1];
  const Words prepare = {"prepare",
                         "--vocab",
                         file,
                         "--train-src",
                         small.path("valid.src"),
                         "--train-tgt",
                         small.path("valid.tgt"),
                         "--threads",
                         "1",
                         "--out",
                         small.path("other"),
                         "--force"};
  for (int flips = 0; flips < 100; ++flips) {
    with_harm(
        file, [&](const fs::path& path) { flip_bit(path, random() % fs::file_size(path)); },
        [&] { EXPECT_THAT(run(program() + prepare), testing::AnyOf(Exits(0), Exits(2, file))); });
  }
}

}  // namespace
}  // namespace heddle
