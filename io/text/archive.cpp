/// Unpacks archives, and every compression but gzip, with libarchive.
#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <clocale>
#include <optional>

#include "io/text/byte_source.hpp"

namespace heddle {

namespace {

namespace fs = std::filesystem;

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

Archive new_reader(std::initializer_list<int (*)(archive*)> supports) {
  Archive reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  for (const auto support : supports) support(reader.get());
  return reader;
}

/// Moves to the next file, and names it. At the end or at damage, `status` says which.
std::optional<std::string> next_file(archive* reader, int& status) {
  // In the C locale, libarchive gives no name that is not ASCII.
  static const locale_t utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8_locale);
  std::optional<std::string> found;
  for (archive_entry* entry = nullptr; !found;) {
    status = archive_read_next_header(reader, &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
    const fs::path name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    const bool from_macos = name.filename().string().starts_with("._") || name.filename() == ".DS_Store";
    if (archive_entry_filetype(entry) == AE_IFREG && !from_macos) found = name;
  }
  uselocale(before);
  return found;
}

class ArchiveSource : public ByteSource {
 public:
  ArchiveSource(std::unique_ptr<ByteSource> compressed, std::string_view format, fs::path path)
      : compressed_(std::move(compressed)),
        format_(format),
        path_(std::move(path)),
        reader_(reader_of_format()) {}

 private:
  bool holds_files() const { return format_ == "zip" || format_ == "tar"; }

  Archive reader_of_format() const {
    if (holds_files()) return new_reader({archive_read_support_format_zip, archive_read_support_format_tar});
    return new_reader({archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                       archive_read_support_filter_zstd, archive_read_support_filter_lz4,
                       archive_read_support_format_raw, archive_read_support_format_empty});
  }

  /// libarchive cannot tell whether it would wait.
  bool can_fetch_by(Deadline /*deadline*/) const override { return true; }

  std::string member() const override { return holds_files() ? member_.value_or("") : compressed_->member(); }

  static la_ssize_t read_callback(archive* /*reader*/, void* self, const void** bytes) {
    auto& source = *static_cast<ArchiveSource*>(self);
    for (source.input_.clear(); source.input_.empty() && !source.compressed_->ended();)
      source.input_ = source.compressed_->read();
    if (const size_t last = source.input_.find_last_not_of('\0'); last != std::string::npos)
      source.end_of_data_ = source.bytes_given_ + static_cast<int64_t>(last) + 1;
    source.bytes_given_ += std::ssize(source.input_);
    *bytes = source.input_.data();
    return std::ssize(source.input_);
  }

  std::string fetch() override {
    if (!member_) open();
    if (ended()) return "";
    std::string bytes(block_bytes, '\0');
    const la_ssize_t count = archive_read_data(reader_.get(), bytes.data(), bytes.size());
    if (count < 0) end_at_damage();
    if (count == 0) close();
    bytes.resize(std::max<la_ssize_t>(count, 0));
    return bytes;
  }

  void open() {
    if (std::error_code unknown; holds_files() && fs::is_regular_file(path_, unknown))
      look_for_a_second_file();
    int status = archive_read_open(reader_.get(), this, nullptr, read_callback, nullptr);
    if (status == ARCHIVE_OK) member_ = next_file(reader_.get(), status);
    if (member_) return;
    if (status != ARCHIVE_EOF) end_at_damage();
    end(holds_files() ? fmt::format("the {} archive holds no file", format_) : "");
  }

  /// So that it is named before anything is made of the first. A pipe shows it only once the first has ended.
  void look_for_a_second_file() {
    const Archive list = new_reader(
        {archive_read_support_filter_all, archive_read_support_format_zip, archive_read_support_format_tar});
    int status = archive_read_open_filename(list.get(), path_.c_str(), block_bytes);
    const auto first = status == ARCHIVE_OK ? next_file(list.get(), status) : std::nullopt;
    if (const auto second = first ? next_file(list.get(), status) : std::nullopt)
      end_at_a_second_file(*first, *second);
  }

  void close() {
    int status = ARCHIVE_OK;
    if (const auto second = next_file(reader_.get(), status)) return end_at_a_second_file(member(), *second);
    if (status != ARCHIVE_EOF) end_at_damage();
    // The checksum of a compressed tar comes after the tar's own end.
    const int64_t consumed = archive_filter_bytes(reader_.get(), -1);
    for (const void* rest = nullptr; !compressed_->ended();) read_callback(nullptr, this, &rest);
    // libarchive takes a damaged opening of a later bzip2 or lz4 stream for the end.
    if (!holds_files() && end_of_data_ > consumed) end_at_damage();
    end(compressed_->fault());
  }

  void end_at_a_second_file(const std::string& first, const std::string& second) {
    end(fmt::format(
        "the {} archive holds several files, such as {} and {}; unpack it, or give one as <({} {} '{}')",
        format_, first, second, format_ == "zip" ? "unzip -p" : "tar -xOf",
        path_ == "-" ? "ARCHIVE" : "'" + path_.string() + "'", first));
  }

  void end_at_damage() {
    const char* cause = archive_error_string(reader_.get());
    end(compressed_->fault());
    if (cause != nullptr && std::string_view(cause).find("too much memory") != std::string_view::npos)
      end("the zstd data has a long window; give it as <(zstd -dc --long=31 FILE)");
    end(fmt::format("the {} data is cut short, damaged or encrypted ({}); copy or download the file again",
                    format_, cause != nullptr ? cause : "unreadable"));
  }

  std::unique_ptr<ByteSource> compressed_;
  std::string format_;
  fs::path path_;
  std::string input_;  ///< that libarchive is reading
  int64_t bytes_given_ = 0;
  int64_t end_of_data_ = 0;  ///< among those bytes, before any padding of NULs
  Archive reader_;
  std::optional<std::string> member_;
};

}  // namespace

std::unique_ptr<ByteSource> extracted(std::unique_ptr<ByteSource> compressed, std::string_view format,
                                      const fs::path& path) {
  return std::make_unique<ArchiveSource>(std::move(compressed), format, path);
}

}  // namespace heddle
