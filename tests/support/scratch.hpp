/// A folder of a test's own, and the files in it.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

namespace heddle {

/// Made empty, and removed with all that it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  /// Writes exactly these bytes, and returns the file's path.
  std::filesystem::path write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path path_;
};

std::string contents(const std::filesystem::path& file);
std::vector<std::string> lines_of(const std::string& text);
void flip_bit(const std::filesystem::path& file, std::uintmax_t byte);

/// A path inside the repository.
std::filesystem::path in_source(const std::string& name);

/// A path inside the public corpora. A test that needs one skips where it does not exist.
std::filesystem::path corpus(const std::string& name);

/// Matches a function that throws an `E` whose message holds every one of `parts`.
template <class E, class... Parts>
auto Refuses(const Parts&... parts) {
  return testing::ThrowsMessage<E>(testing::AllOf(testing::HasSubstr(std::string(parts))...));
}

}  // namespace heddle
