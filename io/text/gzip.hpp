/// Unpacks gzip as it arrives. zlib's gzread and libarchive wait for a full buffer, and so could not answer a
/// slow pipe.
#pragma once

#include "io/text/byte_source.hpp"

namespace heddle {

constexpr std::string_view gzip_mark = "\x1F\x8B";

/// Of one member or many. Padding after the last is ignored, but not what may be more text.
std::unique_ptr<ByteSource> gunzipped(std::unique_ptr<ByteSource> compressed);

}  // namespace heddle
