/// The bytes of a file or a pipe as they arrive, unpacked if they are compressed or in an archive.
#pragma once

#include "io/text/byte_source.hpp"

namespace heddle {

/// The format that is not text, such as gzip or Parquet, that a file begins as. Empty if there is none.
std::string_view binary_format_of(std::string_view opening);

class ByteStream : public ByteSource {
 public:
  /// The path "-" is standard input.
  explicit ByteStream(const std::filesystem::path& path);

  std::string member() const override { return source_->member(); }

 private:
  std::string fetch() override;
  bool can_fetch_by(Deadline deadline) const override { return source_->ready_by(deadline); }
  void look_at_the_opening();

  std::filesystem::path path_;
  std::unique_ptr<ByteSource> source_;
  std::string opening_;  ///< of the source, until it shows whether that is packed
  int layers_ = 0;       ///< of packing
  bool is_unpacked_ = false;
};

}  // namespace heddle
