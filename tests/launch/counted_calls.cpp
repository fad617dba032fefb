/// A library to preload, which logs the opens and reads of files, as a cluster's file system would meet them.
/// COUNTED is "FOLDER LOG MICROSECONDS": each such call on a file in the folder adds a line to the log, with
/// its name and the file's path, and takes so much longer.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>

namespace {

void count(const char* call, int descriptor) {
  const char* setting = std::getenv("COUNTED");
  std::istringstream words(setting == nullptr ? "" : setting);
  std::string folder, log;
  useconds_t delay = 0;
  if (descriptor < 0 || !(words >> folder >> log >> delay)) return;
  std::error_code closed;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
  if (!path.starts_with(folder)) return;
  static const auto lines =
      static_cast<int>(syscall(SYS_openat, AT_FDCWD, log.c_str(), O_WRONLY | O_APPEND | O_CREAT, 0600));
  const std::string line = std::string(call) + ' ' + path + '\n';
  if (write(lines, line.data(), line.size()) < 0) std::abort();
  if (delay > 0) usleep(delay);
}

template <class... Rest>
ssize_t counted_read(const char* symbol, int descriptor, Rest... rest) {
  count("read", descriptor);
  return reinterpret_cast<ssize_t (*)(int, Rest...)>(dlsym(RTLD_NEXT, symbol))(descriptor, rest...);
}

}  // namespace

// NOLINTBEGIN: these are the C library's own signatures.
extern "C" {
int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const auto descriptor = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, va_arg(rest, mode_t)));
  va_end(rest);
  count("open", descriptor);
  return descriptor;
}
int open64(const char* path, int flags, ...) __attribute__((alias("open")));
ssize_t read(int fd, void* to, size_t bytes) { return counted_read("read", fd, to, bytes); }
ssize_t pread(int fd, void* to, size_t bytes, off_t at) { return counted_read("pread", fd, to, bytes, at); }
ssize_t pread64(int fd, void* to, size_t bytes, off_t at) {
  return counted_read("pread64", fd, to, bytes, at);
}
}
// NOLINTEND
