/// Unpacks xz, bzip2, zstd, lz4, and a zip or tar of one file, with libarchive.
#pragma once

#include "io/text/byte_source.hpp"

namespace heddle {

/// `format` is one of those names. Folders, and the files that macOS adds, do not count as files. Messages
/// call the archive `path`.
std::unique_ptr<ByteSource> extracted(std::unique_ptr<ByteSource> compressed, std::string_view format,
                                      const std::filesystem::path& path);

}  // namespace heddle
