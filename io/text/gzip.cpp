/// Unpacks gzip as it arrives. gzread and libarchive wait for a full buffer, which stalls on a slow pipe.
#include <zlib.h>

#include <algorithm>

#include "io/text/byte_source.hpp"

namespace heddle {

namespace {

class GzipSource : public ByteSource {
 public:
  explicit GzipSource(std::unique_ptr<ByteSource> compressed) : compressed_(std::move(compressed)) {
    constexpr int gzip_only = MAX_WBITS + 16;
    if (inflateInit2(&gzip_, gzip_only) != Z_OK) throw std::bad_alloc();
  }
  ~GzipSource() override { inflateEnd(&gzip_); }

 private:
  bool needs_input() const {
    if (in_member_) return input_.empty() && !filled_a_block_;
    return input_.size() < gzip_mark.size() && gzip_mark.starts_with(input_);
  }

  bool can_fetch_by(Deadline deadline) const override {
    return !needs_input() || compressed_->ready_by(deadline);
  }

  std::string fetch() override {
    if (needs_input()) input_ += compressed_->read();
    if (needs_input()) {
      if (compressed_->ended()) end(compressed_->fault());
      if (compressed_->ended() && in_member_)
        end("the gzip data is cut short; copy or download the file again");
      return "";
    }
    if (in_member_) return inflate_input();
    in_member_ = input_.starts_with(gzip_mark);
    if (!in_member_) end_past_the_padding();
    inflateReset(&gzip_);
    return "";
  }

  void end_past_the_padding() {
    constexpr int64_t most_stray_bytes = 512;
    for (int64_t strays = 0; !input_.empty() || !compressed_->ended(); input_ = compressed_->read()) {
      strays += std::ssize(input_) - std::ranges::count(input_, '\0');
      if (strays > most_stray_bytes)
        return end("other data follows the gzip data; if files were joined, give each by itself");
    }
    end(compressed_->fault());
  }

  std::string inflate_input() {
    std::string bytes(block_bytes, '\0');
    gzip_.next_in = reinterpret_cast<Bytef*>(input_.data());
    gzip_.avail_in = input_.size();
    gzip_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    gzip_.avail_out = bytes.size();
    const int status = inflate(&gzip_, Z_NO_FLUSH);
    input_.erase(0, input_.size() - gzip_.avail_in);
    bytes.erase(block_bytes - gzip_.avail_out);
    filled_a_block_ = gzip_.avail_out == 0;
    if (status == Z_STREAM_END) in_member_ = false;
    if (status < 0 && status != Z_BUF_ERROR) end("the gzip data is damaged; copy or download the file again");
    return bytes;
  }

  std::string member() const override { return compressed_->member(); }

  std::unique_ptr<ByteSource> compressed_;
  z_stream gzip_{};
  std::string input_;
  bool in_member_ = false;
  bool filled_a_block_ = false;  ///< zlib may then hold more
};

}  // namespace

std::unique_ptr<ByteSource> gunzipped(std::unique_ptr<ByteSource> compressed) {
  return std::make_unique<GzipSource>(std::move(compressed));
}

}  // namespace heddle
