#include "io/storage/hdf5.hpp"

#include <hdf5.h>

#include <numeric>
#include <thread>

#include "tests/support/full_disk.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

constexpr Format chunked{"sample", 2, Format::Checksums::per_chunk};
constexpr Format self_checked{"sample", 2, Format::Checksums::whole_file};
constexpr Format plain{"sample", 2, Format::Checksums::external};

class Hdf5 : public testing::Test {
 protected:
  void write(const Format& format, int64_t rows = 3) const {
    std::vector<float> values(rows * 4);
    std::iota(values.begin(), values.end(), 0.F);
    Hdf5Writer writer(file_, format);
    writer.set("text", "Grüße");
    writer.set("empty", "");
    writer.set("number", int64_t{1} << 40);
    writer.write<float>(whole("a/b/matrix", {rows, 4}), values);
    writer.write<int32_t>("a/none", {});
    writer.close();
  }

  /// Reads everything, and says whether it is what write() put there.
  bool reads_back(const Format& format) const {
    const Hdf5Reader reader(file_, format);
    return reader.text("text") == "Grüße" && reader.text("empty").empty() &&
           reader.number("number") == 1099511627776 &&
           reader.names() == std::vector<std::string>{"a/b/matrix", "a/none"} &&
           reader.read<std::vector<float>>("a/b/matrix") ==
               std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11} &&
           reader.read<std::vector<int32_t>>("a/none").empty();
  }

  auto reading(const Format& format) const {
    return [this, format] { reads_back(format); };
  }

  Scratch scratch_;
  fs::path file_ = scratch_ / "sample.h5";
};

TEST_F(Hdf5, ReadsBackWhatWasWritten) {
  for (const Format& format : {chunked, self_checked, plain}) {
    write(format);
    EXPECT_TRUE(reads_back(format));
  }
}

TEST_F(Hdf5, ReadsARectangleAcrossChunksIntoWiderRows) {
  write(chunked, 100'000);
  std::vector<float> values(5, -1);
  Hdf5Reader(file_, chunked)
      .read({"a/b/matrix", {100'000, 4}, {49'999, 50'001}, {1, 3}}, std::span(values), 3);
  EXPECT_THAT(values, ElementsAre(199'997, 199'998, -1, 200'001, 200'002));
}

TEST_F(Hdf5, GivesTheSameBytesAtAnotherTime) {
  write(chunked);
  const std::string first = contents(file_);
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  write(chunked);
  EXPECT_TRUE(contents(file_) == first);
}

TEST_F(Hdf5, RefusesAnotherKindAndANewerVersion) {
  write(chunked);
  EXPECT_THAT(reading({"model", 2, Format::Checksums::per_chunk}),
              Refuses<InputError>(file_, "is a heddle sample, not a heddle model"));
  EXPECT_THAT(reading({"sample", 1, Format::Checksums::per_chunk}),
              Refuses<NewerFormat>(file_, "version 2", "up to 1"));
  EXPECT_TRUE(reads_back({"sample", 3, Format::Checksums::per_chunk}));
}

TEST_F(Hdf5, RefusesForeignFilesAndPrintsNothing) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(reading(chunked), Refuses<InputError>(file_, "missing"));
  scratch_.write("sample.h5", "some text");
  EXPECT_THAT(reading(chunked), Refuses<InputError>(file_, "not an HDF5 file"));
  H5Fclose(H5Fcreate(file_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  EXPECT_THAT(reading(chunked), Refuses<InputError>(file_, "another program"));
  fs::resize_file(file_, 100);
  EXPECT_THAT(reading(chunked), Refuses<InputError>(file_, "damaged"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Hdf5, RefusesADatasetLargerThanItsFileWithoutAllocating) {
  Hdf5Writer writer(file_, plain);
  writer.write_virtual(whole("huge", {int64_t{1} << 50}), {});
  writer.close();
  EXPECT_THAT([&] { Hdf5Reader(file_, plain).read<std::vector<float>>("huge"); },
              Refuses<InputError>(file_, "huge"));
}

TEST_F(Hdf5, FindsAFlippedBitInAnyByteOfASealedFile) {
  write(self_checked);
  for (size_t byte = 0; byte < fs::file_size(file_); ++byte) {
    flip_bit(file_, byte);
    ASSERT_THAT(reading(self_checked), Refuses<InputError>(file_)) << "byte " << byte;
    flip_bit(file_, byte);
  }
}

TEST_F(Hdf5, NeverMisreadsAChunkedFileWithAFlippedBit) {
  write(chunked);
  for (size_t byte = 0; byte < fs::file_size(file_); ++byte) {
    flip_bit(file_, byte);
    try {
      ASSERT_TRUE(reads_back(chunked)) << "byte " << byte;  // the byte is unused
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr(file_)) << "byte " << byte;
    }
    flip_bit(file_, byte);
  }
}

TEST_F(Hdf5, RefusesAFileCutShortAnywhere) {
  for (const Format& format : {chunked, self_checked, plain}) {
    write(format);
    for (size_t bytes = fs::file_size(file_); bytes-- > 0;) {
      fs::resize_file(file_, bytes);
      ASSERT_THAT(reading(format), Refuses<InputError>(file_)) << bytes << " bytes";
    }
  }
}

TEST_F(Hdf5, ReportsAFullDiskWhereverItFillsAndWorksAfterwards) {
  for (const Format& format : {chunked, self_checked, plain}) {
    write(format, 500);
    const size_t whole_size = fs::file_size(file_);
    for (size_t room = 0; room < whole_size; room += 97) {
      const auto write_in_room = [&] {
        const FullDisk full(room);
        write(format, 500);
      };
      ASSERT_THAT(write_in_room, Refuses<Error>(file_, FullDisk::cause)) << room << " bytes of room";
    }
    write(format);
    EXPECT_TRUE(reads_back(format));
  }
}

}  // namespace
}  // namespace heddle
