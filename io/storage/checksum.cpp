#include "io/storage/checksum.hpp"

#include <unistd.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr std::string_view checksum_label = "heddle xxh128 ";

/// Of the bytes from where the file stands to its end.
std::string checksum_of_rest(File& file) {
  Checksum checksum;
  std::string buffer(1 << 20, '\0');
  for (std::string_view block; !(block = file.read(buffer)).empty();) {
    checksum.add(std::as_bytes(std::span(block)));
  }
  return checksum.hex();
}

/// The block that a file begins with, and the one that the rest of it calls for.
std::pair<std::string, std::string> checksum_blocks_of(const fs::path& path) {
  File file(path, File::Mode::read);
  std::array<char, embedded_checksum_bytes> block{};
  const std::string found(file.read(block));
  std::string expected = fmt::format("{}{}\n", checksum_label, checksum_of_rest(file));
  expected.resize(embedded_checksum_bytes, '\0');
  return {found, expected};
}

}  // namespace

Checksum::Checksum() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (state_ == nullptr) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Checksum::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string Checksum::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

uint64_t short_checksum(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void require_regular_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_regular_file(status)) {
    if (access(path.c_str(), R_OK) == 0) return;
    error.assign(errno, std::generic_category());
  }
  if (status.type() == fs::file_type::not_found) throw InputError("{} is missing", path.string());
  if (error) throw Error("cannot read {}: {}", path.string(), error.message());
  throw InputError("{} is a {}, not a file", path.string(),
                   fs::is_directory(status) ? "folder" : "pipe or a device");
}

FileDigest FileDigest::of(const fs::path& path) {
  File input(path, File::Mode::read);
  return {path.filename(), static_cast<int64_t>(fs::file_size(path)), checksum_of_rest(input)};
}

void FileDigest::verify(const fs::path& folder) const {
  verify_size(folder);
  const fs::path path = folder / file;
  if (of(path).checksum != checksum) {
    throw InputError("{} is corrupt: its checksum does not match", path.string());
  }
}

void FileDigest::verify_size(const fs::path& folder) const {
  const fs::path path = folder / file;
  require_regular_file(path);
  if (const auto found = fs::file_size(path); std::cmp_less(found, bytes)) {
    throw InputError("{} is cut short: {} of {} bytes", path.string(), found, bytes);
  }
}

void to_json(nlohmann::json& json, const FileDigest& digest) {
  json = {{"file", digest.file}, {"bytes", digest.bytes}, {"xxh128", digest.checksum}};
}

void from_json(const nlohmann::json& json, FileDigest& digest) {
  digest = {json.at("file"), json.at("bytes"), json.at("xxh128")};
}

void embed_checksum(const fs::path& file) {
  File self_checked(file, File::Mode::update);
  self_checked.write(checksum_blocks_of(file).second);
  self_checked.close();
}

bool has_embedded_checksum(const fs::path& file) {
  std::array<char, checksum_label.size()> opening{};
  return fs::is_regular_file(file) && File(file, File::Mode::read).read(opening) == checksum_label;
}

bool embedded_checksum_matches(const fs::path& file) {
  const auto [found, expected] = checksum_blocks_of(file);
  return found == expected;
}

}  // namespace heddle
