/// A library to preload, which makes system calls fail as a cluster's file system may. FAILING is
/// "CALL ERRNO TEXT": `read`, `pread`, `close` or `fsync` then fails on each file whose path holds the text.
#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>

namespace {

/// 0 if the call is to succeed.
int failure_of(const std::string& call, int descriptor) {
  const char* setting = std::getenv("FAILING");
  std::istringstream words(setting == nullptr ? "" : setting);
  std::string failing, text;
  int number = 0;
  if (!(words >> failing >> number >> text) || failing != call) return 0;
  std::error_code closed;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
  return path.find(text) == std::string::npos ? 0 : number;
}

template <class Result, class... Rest>
Result call_or_fail(const char* symbol, const char* call, int descriptor, Rest... rest) {
  const int failure = failure_of(call, descriptor);
  const Result result =
      reinterpret_cast<Result (*)(int, Rest...)>(dlsym(RTLD_NEXT, symbol))(descriptor, rest...);
  if (failure == 0) return result;
  errno = failure;
  return -1;
}

}  // namespace

extern "C" {
ssize_t read(int fd, void* to, size_t bytes) { return call_or_fail<ssize_t>("read", "read", fd, to, bytes); }
ssize_t pread(int fd, void* to, size_t bytes, off_t at) {
  return call_or_fail<ssize_t>("pread", "pread", fd, to, bytes, at);
}
ssize_t pread64(int fd, void* to, size_t bytes, off_t at) {
  return call_or_fail<ssize_t>("pread64", "pread", fd, to, bytes, at);
}
int close(int fd) { return call_or_fail<int>("close", "close", fd); }
int fsync(int fd) { return call_or_fail<int>("fsync", "fsync", fd); }
}
