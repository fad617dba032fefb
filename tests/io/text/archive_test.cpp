#include "io/text/line_reader.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/program.hpp"

namespace heddle {
namespace {

class Archives : public testing::Test {
 protected:
  Archives() {
    for (int i = 0; i < 5000; ++i) text_ += fmt::format("Zeile {} 한\n", i * i);
    std::filesystem::create_directory(scratch_ / "corpus");
    scratch_.write("corpus/말뭉치.txt", text_);
    scratch_.write("corpus/._말뭉치.txt", "what macOS adds");
    scratch_.write("other", "more\n");
  }

  /// What the command prints in the folder.
  std::string compressed(const std::string& command) const {
    const Outcome outcome = run({"sh", "-c", "cd \"$0\" && " + command, scratch_.path()}, text_);
    EXPECT_THAT(outcome, Exits(0)) << command;
    return outcome.out;
  }

  Words from_a_file(const std::string& bytes) const { return read_lines(scratch_.write("packed", bytes)); }

  Words from_a_pipe(const std::string& bytes) const {
    const std::string pipe = scratch_ / "pipe";
    run({"mkfifo", pipe});
    const Process writer({"tee", pipe}, bytes);
    return read_lines(pipe);
  }

  Scratch scratch_;
  std::string text_;
};

TEST_F(Archives, AreReadAsTheirTextFromAFileOrAPipe) {
  for (const char* command :
       {"xz -0", "bzip2", "zstd", "zip -qr - corpus", "zip -q0r - corpus", "tar c corpus", "tar cz corpus",
        "tar c --format=pax corpus | xz -0", "gzip | zip -q", "split -b 40000 --filter 'xz -0'",
        "split -b 40000 --filter bzip2", "split -b 40000 --filter zstd"}) {
    const std::string bytes = compressed(command);
    EXPECT_TRUE(from_a_file(bytes) == lines_of(text_)) << command;
    EXPECT_TRUE(from_a_pipe(bytes) == lines_of(text_)) << command;
  }
}

TEST_F(Archives, OfNothingHaveNoLines) {
  for (const std::string tool : {"xz", "bzip2", "zstd"})
    EXPECT_THAT(from_a_file(compressed(tool + " </dev/null")), testing::IsEmpty()) << tool;
}

TEST_F(Archives, AreRefusedIfCutShortOrDamaged) {
  for (const char* command : {"xz -0", "bzip2", "zstd", "zip -qr - corpus", "tar cz corpus"}) {
    std::string bytes = compressed(command);
    EXPECT_THAT([&] { from_a_file(bytes.substr(0, bytes.size() / 2)); },
                Refuses<InputError>("packed:", "cut short"))
        << command;
    bytes[bytes.size() / 2] ^= 1;
    EXPECT_THROW(from_a_file(bytes), InputError) << command;
  }
  EXPECT_THAT([&] { from_a_file(compressed("tar c corpus").substr(0, 30000)); },
              Refuses<InputError>("tar data is cut short"));
}

TEST_F(Archives, AreRefusedIfALaterStreamOpensBadly) {
  for (const char* command : {"xz -0", "bzip2", "zstd"}) {
    const std::string stream = compressed(command);
    for (const std::string& rest : {'X' + stream.substr(1), stream.substr(0, 3)})
      EXPECT_THAT([&] { from_a_file(stream + rest); }, Refuses<InputError>("damaged")) << command;
  }
}

TEST_F(Archives, OfSeveralFilesAreRefusedWithACommandThatTakesOne) {
  for (const auto& [command, remedy] :
       {std::pair("zip -qr - other corpus", "unzip -p"), {"tar cz other corpus", "tar -xOf"}}) {
    const std::string bytes = compressed(command);
    EXPECT_THAT([&] { from_a_file(bytes); },
                Refuses<InputError>("packed:1:", "other and corpus/말뭉치.txt", remedy));
    EXPECT_THAT([&] { from_a_pipe(bytes); }, Refuses<InputError>("several files", remedy));
  }
}

TEST_F(Archives, ParquetIsRefusedButTextThatBeginsLikeAnArchiveIsRead) {
  EXPECT_THAT([&] { from_a_file("PAR1\x15\x04\x15\x10PAR1"); },
              Refuses<InputError>("is Parquet", "read_parquet"));
  for (const std::string line : {"PAR1 is a gene", "BZh9", "PK", "begin 644 text"}) {
    EXPECT_THAT(from_a_file(line + '\n'), testing::ElementsAre(line));
  }
}

}  // namespace
}  // namespace heddle
