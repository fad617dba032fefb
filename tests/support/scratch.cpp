#include "tests/support/scratch.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string name = fs::temp_directory_path() / "heddle-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot make {}", name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string contents(const fs::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) throw Error("cannot read {}", file.string());
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return bytes.str();
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

void flip_bit(const fs::path& file, std::uintmax_t byte) {
  std::string bytes = contents(file);
  bytes.at(byte) ^= 0x10;
  std::ofstream(file, std::ios::binary) << bytes;
}

fs::path corpus(const std::string& name) {
  const char* folder = std::getenv("HEDDLE_CORPORA");
  return (folder != nullptr ? fs::path(folder) : fs::path(HEDDLE_SOURCE) / "../shared/data") / name;
}

std::filesystem::path in_source(const std::string& name) { return HEDDLE_SOURCE "/" + name; }

}  // namespace heddle
