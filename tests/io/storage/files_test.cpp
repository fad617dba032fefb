#include "io/storage/files.hpp"

#include "io/storage/checksum.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/folder_listing.hpp"
#include "tests/support/full_disk.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(AtomicWrite, ReplacesTheFileAndLeavesNothingElse) {
  const Scratch scratch;
  write_atomically(scratch.write("file", "a longer, older text"), "new");
  EXPECT_THAT(listing(scratch.path()), ElementsAre(Pair("file", "new")));
}

TEST(AtomicWrite, KeepsTheOldFileOnAFullDisk) {
  const Scratch scratch;
  const fs::path file = scratch.write("file", "old");
  const auto write = [&] {
    const FullDisk full(100);
    write_atomically(file, std::string(101, 'x'));
  };
  EXPECT_THAT(write, Refuses<Error>(file, FullDisk::cause));
  EXPECT_THAT(listing(scratch.path()), ElementsAre(Pair("file", "old")));
}

TEST(AtomicWrite, WritesThroughALink) {
  const Scratch scratch;
  fs::create_symlink(scratch.write("file", "old"), scratch / "link");
  write_atomically(scratch / "link", "new");
  EXPECT_EQ(contents(scratch / "file"), "new");
  EXPECT_TRUE(fs::is_symlink(scratch / "link"));
}

TEST(AtomicWrite, ReplacesOnlyRegularFiles) {
  const Scratch scratch;
  EXPECT_THAT([&] { write_atomically(scratch.path(), ""); }, Refuses<InputError>("not a regular file"));
}

TEST(ReadFile, RefusesAFilePastItsLimit) {
  const Scratch scratch;
  const fs::path file = scratch.write("file", std::string(100'000, 'x'));
  EXPECT_EQ(read_file(file, 100'000), contents(file));
  EXPECT_THAT([&] { read_file(file, 99'999); }, Refuses<InputError>(file, "99999"));
}

TEST(Checksum, OfNothingIsXxHashsPublishedValue) {
  EXPECT_EQ(Checksum().hex(), "99aa06d3014798d86001c324468d497f");
}

TEST(FileDigest, TellsAMissingAShortAndACorruptFileApart) {
  const Scratch scratch;
  const fs::path file = scratch.write("file", std::string(3'000'000, 'x'));
  const auto verify = [&, digest = FileDigest::of(file)] { digest.verify(scratch.path()); };
  EXPECT_NO_THROW(verify());
  flip_bit(file, 2'999'999);
  EXPECT_THAT(verify, Refuses<InputError>(file, "corrupt"));
  fs::resize_file(file, 7);
  EXPECT_THAT(verify, Refuses<InputError>(file, "cut short", "7 of 3000000"));
  fs::remove(file);
  EXPECT_THAT(verify, Refuses<InputError>(file, "missing"));
}

}  // namespace
}  // namespace heddle
