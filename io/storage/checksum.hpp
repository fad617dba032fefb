/// Checksums that find a missing, short or corrupt file: kept by an index, or by the file itself.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "io/storage/files.hpp"

struct XXH3_state_s;

namespace heddle {

/// XXH128 of the bytes added so far, as `xxh128sum` prints it.
class Checksum {
 public:
  Checksum();

  void add(std::span<const std::byte> bytes);
  std::string hex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

/// XXH3 of 64 bits, for a few bytes.
uint64_t short_checksum(std::span<const std::byte> bytes, uint64_t seed);

/// Throws an InputError for a missing file, and for a folder or a pipe in its place. A file that may
/// not be read is not damaged, and so is an Error.
void require_regular_file(const fs::path& path);

/// What an index records of another file in its folder.
struct FileDigest {
  std::string file;
  int64_t bytes = 0;
  std::string checksum;

  static FileDigest of(const fs::path& path);
  /// Throws an InputError that names the file unless it is as it was.
  void verify(const fs::path& folder) const;
  /// The part of that check which reads nothing.
  void verify_size(const fs::path& folder) const;
};

void to_json(nlohmann::json& json, const FileDigest& digest);
void from_json(const nlohmann::json& json, FileDigest& digest);

/// An embedded checksum is a block of this size at the start of a file, which covers the rest of it.
constexpr int64_t embedded_checksum_bytes = 512;

void embed_checksum(const fs::path& file);
/// Whether the file begins with such a block, matching or not.
bool has_embedded_checksum(const fs::path& file);
bool embedded_checksum_matches(const fs::path& file);

}  // namespace heddle
