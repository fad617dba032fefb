#include "io/text/byte_stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr std::string_view gzip_mark = "\x1F\x8B";

std::string system_message() { return std::generic_category().message(errno); }

int open_text(const std::filesystem::path& path) {
  if (std::error_code unknown; path != "-" && std::filesystem::is_directory(path, unknown)) {
    throw InputError("{} is a folder; name a text file, with one sentence per line", path.string());
  }
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw InputError("cannot open {}: {}", path.string(), system_message());
  return descriptor;
}

}  // namespace

ByteStream::ByteStream(const std::filesystem::path& path) : descriptor_(open_text(path)) {
  constexpr int gzip_only = MAX_WBITS + 16;
  if (inflateInit2(&gzip_, gzip_only) != Z_OK) throw std::bad_alloc();
}

ByteStream::~ByteStream() {
  inflateEnd(&gzip_);
  close(descriptor_);
}

bool ByteStream::needs_the_file() const {
  if (state_ == State::in_member) return fetched_.empty() && !filled_a_block_;
  return !ended() && fetched_.size() < gzip_mark.size() && gzip_mark.starts_with(fetched_);
}

bool ByteStream::ready_by(Deadline deadline) const {
  if (!needs_the_file()) return true;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now()).count();
  pollfd file{descriptor_, POLLIN};
  return poll(&file, 1, static_cast<int>(std::max<int64_t>(0, left))) > 0;
}

bool ByteStream::fetch() {
  std::array<char, block_bytes> block;
  const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, block.data(), block.size()));
  if (count < 0) fault_ = "cannot be read: " + system_message();
  if (count > 0) fetched_.append(block.data(), count);
  return count > 0;
}

std::string ByteStream::end(std::string fault) {
  if (fault_.empty()) fault_ = std::move(fault);
  // What follows the last member is no text.
  return std::exchange(state_, State::ended) == State::start ? fetched_ : "";
}

std::string ByteStream::read() {
  if (needs_the_file() && !fetch()) {
    return end(state_ == State::in_member ? "the gzip data is cut short; copy or download the file again"
                                          : "");
  }
  if (state_ == State::start || state_ == State::after_member) {
    if (needs_the_file()) return "";
    const bool packed = fetched_.starts_with(gzip_mark);
    if (!packed && state_ == State::after_member) return end();
    state_ = packed ? State::in_member : State::plain;
    inflateReset(&gzip_);
  }
  return state_ == State::in_member ? unpack() : std::exchange(fetched_, "");
}

std::string ByteStream::unpack() {
  std::string bytes(block_bytes, '\0');
  gzip_.next_in = reinterpret_cast<Bytef*>(fetched_.data());
  gzip_.avail_in = fetched_.size();
  gzip_.next_out = reinterpret_cast<Bytef*>(bytes.data());
  gzip_.avail_out = bytes.size();
  const int status = inflate(&gzip_, Z_NO_FLUSH);
  fetched_.erase(0, fetched_.size() - gzip_.avail_in);
  bytes.erase(block_bytes - gzip_.avail_out);
  filled_a_block_ = gzip_.avail_out == 0;
  if (status == Z_STREAM_END) state_ = State::after_member;
  if (status < 0 && status != Z_BUF_ERROR) end("the gzip data is damaged; copy or download the file again");
  return bytes;
}

}  // namespace heddle
