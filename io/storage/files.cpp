#include "io/storage/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr const char* staging_suffix = ".unfinished-";

std::string system_cause() { return std::generic_category().message(errno); }

int flags_of(File::Mode mode) {
  switch (mode) {
    case File::Mode::create: return O_WRONLY | O_CREAT | O_TRUNC;
    case File::Mode::update: return O_RDWR | O_CREAT;
    case File::Mode::append: return O_WRONLY | O_CREAT | O_APPEND;
    default: return O_RDONLY;
  }
}

}  // namespace

File::File(fs::path path, Mode mode)
    : path_(std::move(path)),
      mode_(mode),
      descriptor_(open(path_.c_str(), flags_of(mode) | O_CLOEXEC, 0666)) {
  check(descriptor_);
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::close() { check(::close(std::exchange(descriptor_, -1))); }

void File::check(int64_t status) const {
  if (status >= 0) return;
  const int number = errno;
  const std::string cause = system_cause();
  if (mode_ != Mode::read) throw Error("cannot write {}: {}", path_.string(), cause);
  for (const int of_the_path : {ENOENT, ENOTDIR, EISDIR, EACCES, ELOOP, ENAMETOOLONG}) {
    if (number == of_the_path) throw InputError("cannot read {}: {}", path_.string(), cause);
  }
  throw Error("cannot read {}: {}", path_.string(), cause);
}

std::string_view File::read(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, &buffer[filled], buffer.size() - filled));
    check(count);
    if (count == 0) break;
    filled += count;
  }
  return {buffer.data(), filled};
}

void File::read_at(int64_t byte, std::span<std::byte> buffer) const {
  while (!buffer.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, buffer.data(), buffer.size(), byte));
    check(count);
    if (count == 0) throw InputError("{} is cut short: it has no byte {}", path_.string(), byte);
    buffer = buffer.subspan(count);
    byte += count;
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    check(count);
    bytes.remove_prefix(count);
  }
}

void File::truncate(int64_t bytes) { check(ftruncate(descriptor_, bytes)); }

void File::sync() {
  // EINVAL means that the file system has no way to sync this, as some have none for folders.
  if (fsync(descriptor_) == 0 || errno == EINVAL) return;
  const std::string cause = system_cause();
  throw Error("cannot write {} to the disk: {}", path_.string(), cause);
}

File::Lock File::try_lock() {
  struct flock whole {};
  whole.l_type = mode_ == Mode::read ? F_RDLCK : F_WRLCK;
  if (fcntl(descriptor_, F_OFD_SETLK, &whole) == 0) return Lock::taken;
  return errno == EAGAIN || errno == EACCES ? Lock::held_by_another : Lock::unsupported;
}

std::string read_file(const fs::path& file, int64_t most_bytes) {
  File input(file, File::Mode::read);
  std::vector<char> buffer(1 << 16);
  std::string bytes;
  for (std::string_view block; !(block = input.read(buffer)).empty();) {
    bytes += block;
    if (std::ssize(bytes) > most_bytes) {
      throw InputError("{} holds more than {} bytes; is it the right file?", file.string(), most_bytes);
    }
  }
  return bytes;
}

fs::path follow_folder_link(const fs::path& path) {
  const fs::path bare = path.has_filename() ? path : path.parent_path();
  if (!fs::is_symlink(bare) || !fs::is_directory(bare)) return path;
  return follow_folder_link(bare.parent_path() / fs::read_symlink(bare));
}

bool sees_new_folder(const fs::path& folder) {
  std::error_code unknown;
  if (fs::is_directory(folder, unknown)) return true;
  fs::path above;
  for (const fs::path& name : full_path(folder).parent_path())
    const fs::directory_iterator opened(above /= name, unknown);
  return fs::is_directory(folder, unknown);
}

void make_writable_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw InputError("cannot write to the folder {}: {}", folder.string(), error.message());
}

void sync_to_disk(const fs::path& path) { File(path, File::Mode::read).sync(); }

void rename_durably(const fs::path& from, const fs::path& to) {
  sync_to_disk(from);
  std::error_code error;
  fs::rename(from, to, error);
  if (error) throw Error("cannot rename {} to {}: {}", from.string(), to.string(), error.message());
  sync_to_disk(fs::absolute(to).parent_path());
}

StagedFile::StagedFile(const fs::path& target)
    : target_(fs::is_symlink(target) ? fs::weakly_canonical(target) : target) {
  if (fs::exists(target_) && !fs::is_regular_file(target_)) {
    throw InputError("{} exists and is not a regular file", target.string());
  }
  path_ = fmt::format("{}{}{}", target_.string(), staging_suffix, getpid());
}

void StagedFile::publish() const {
  // A private file stays private.
  std::error_code ignored;
  if (fs::exists(target_)) fs::permissions(path_, fs::status(target_).permissions(), ignored);
  rename_durably(path_, target_);
}

StagedFile::~StagedFile() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

void StagedFile::remove_leftovers(const fs::path& target) {
  const std::string opening = target.filename().string() + staging_suffix;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(fs::absolute(target).parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with(opening)) fs::remove(entry, ignored);
  }
}

void write_file(const fs::path& path, std::string_view bytes) {
  File file(path, File::Mode::create);
  file.write(bytes);
  file.close();
}

void write_atomically(const fs::path& file, std::string_view bytes) {
  const StagedFile staged(file);
  write_file(staged.path(), bytes);
  staged.publish();
}

}  // namespace heddle
