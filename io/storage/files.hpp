/// Files that survive a crash, and errors that name the file and the system's cause.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "parallel/core/range.hpp"

namespace heddle {

namespace fs = std::filesystem;

/// An open file. A path that cannot be read at all is an InputError. Any other failure is an Error, since
/// another attempt may succeed.
class File {
 public:
  enum class Mode { read, create, update, append };  ///< all but `read` make the file; `create` empties it
  enum class Lock { taken, held_by_another, unsupported };

  File(fs::path path, Mode mode);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Fills `buffer` unless the file ends first, and returns what was read.
  std::string_view read(std::span<char> buffer);
  /// Fills `buffer` from this byte on, and refuses a file that ends first.
  void read_at(int64_t byte, std::span<std::byte> buffer) const;
  void write(std::string_view bytes);
  void truncate(int64_t bytes);
  void sync();
  /// A writer's last call: NFS may report a full quota only here.
  void close();
  /// Does not wait. The lock lasts until the file is closed or the process dies. Readers share it. It is
  /// of the kind that GPFS and BeeGFS keep across nodes.
  Lock try_lock();

 private:
  void check(int64_t status) const;

  fs::path path_;
  Mode mode_;
  int descriptor_;
};

/// All of a file or a pipe, which is refused if it holds more than `most_bytes`.
std::string read_file(const fs::path& file, int64_t most_bytes);

/// The path itself, or the nearest of its parents that exists. It must be absolute.
inline fs::path nearest_existing(fs::path path) {
  for (std::error_code unknown; !fs::exists(path, unknown);) path = path.parent_path();
  return path;
}

/// From the root, with no dots and no slash at its end.
inline fs::path full_path(const fs::path& path) {
  return (fs::absolute(path) / "").lexically_normal().parent_path();
}

/// The folder that a link points to now, or else the path itself. A run's `best` link moves.
fs::path follow_folder_link(const fs::path& path);

/// Whether this host sees a folder that another has just made. An NFS client remembers that a name was
/// missing, until it asks the server about the folder above, which opening that one makes it do.
bool sees_new_folder(const fs::path& folder);

/// Makes an output folder and its parents. One that cannot be made or written to is an InputError.
void make_writable_folder(const fs::path& folder);

/// Waits until a file's bytes, or a folder's list of names, are on the disk.
void sync_to_disk(const fs::path& path);

/// Renames a file or a folder, so that after a crash the new name is either absent or complete.
void rename_durably(const fs::path& from, const fs::path& to);

/// A file written under another name, which takes the place of `target` at once or not at all.
class StagedFile {
 public:
  explicit StagedFile(const fs::path& target);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  const fs::path& path() const { return path_; }
  const fs::path& target() const { return target_; }
  void publish() const;

  /// Deletes the staged copies of `target` that killed processes left.
  static void remove_leftovers(const fs::path& target);

 private:
  fs::path target_;
  fs::path path_;
};

void write_file(const fs::path& path, std::string_view bytes);
void write_atomically(const fs::path& file, std::string_view bytes);

}  // namespace heddle
