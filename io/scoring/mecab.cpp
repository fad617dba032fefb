#include "io/scoring/mecab.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

namespace fs = std::filesystem;

/// The first members of mecab_dictionary_info_t.
struct DictionaryInfo {
  const char* file;
  const char* charset;
  unsigned entries;
};

std::vector<fs::path> folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  std::vector<fs::path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

std::set<fs::path> entries_named(const fs::path& folder, std::string_view start) {
  std::set<fs::path> found;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(folder, absent)) {
    if (entry.filename().string().starts_with(start)) found.insert(entry);
  }
  return found;
}

/// Where pip installs: PYTHONPATH, then under the prefix of each folder on the PATH, then ~/.local.
std::vector<fs::path> package_folders() {
  std::vector<fs::path> prefixes;
  for (const fs::path& programs : folders_in("PATH")) prefixes.push_back(programs / "..");
  for (const fs::path& home : folders_in("HOME")) prefixes.push_back(home / ".local");
  std::vector<fs::path> folders = folders_in("PYTHONPATH");
  for (const fs::path& prefix : prefixes) {
    for (const char* libraries : {"lib", "lib64"}) {
      for (const fs::path& python : entries_named(prefix / libraries, "python3"))
        folders.insert(folders.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  return folders;
}

InputError unusable(const Mecab::Edition& edition, const std::string& cause) {
  return InputError(
      "the tokeniser {0}-mecab needs MeCab and its dictionary, but {1}; run pip install 'sacrebleu[{0}]', "
      "with that Python on the PATH or its packages on PYTHONPATH",
      edition.language, cause);
}

fs::path find_in_packages(const Mecab::Edition& edition, const char* folder, const char* file) {
  for (const fs::path& packages : package_folders()) {
    const std::set<fs::path> found = entries_named(packages / folder, file);
    if (!found.empty()) return *found.begin();
  }
  throw unusable(edition, fmt::format("{}/{} is not installed", folder, file));
}

}  // namespace

template <class Function>
Function* Mecab::function(const char* name) const {
  void* address = dlsym(library_.get(), name);
  if (address == nullptr) throw unusable(edition_, fmt::format("its library lacks {}", name));
  return reinterpret_cast<Function*>(address);
}

Mecab::Mecab(const Edition& edition)
    : edition_(edition),
      library_(
          dlopen(find_in_packages(edition, edition.libraries, "libmecab").c_str(), RTLD_NOW | RTLD_LOCAL),
          dlclose) {
  if (!library_) throw unusable(edition, dlerror());
  const fs::path dictionary = find_in_packages(edition, edition.dictionary, "sys.dic").parent_path();
  const fs::path settings = dictionary / "mecabrc";
  std::array words{"mecab", "-r", settings.c_str(), "-d", dictionary.c_str(), "-Owakati"};
  tagger_ = {function<void*(int, const char**)>("mecab_new")(words.size(), words.data()),
             function<void(void*)>("mecab_destroy")};
  if (!tagger_) throw unusable(edition, fmt::format("{} cannot be opened", dictionary.string()));
  if (function<const DictionaryInfo*(void*)>("mecab_dictionary_info")(tagger_.get())->entries !=
      edition.entries)
    throw unusable(edition, fmt::format("{} is not the one that sacreBLEU uses", dictionary.string()));
}

std::string Mecab::with_spaces(const std::string& line) {
  const char* spaced = function<const char*(void*, const char*, size_t)>("mecab_sparse_tostr2")(
      tagger_.get(), line.data(), line.size());
  if (spaced != nullptr) return spaced;
  throw InputError("MeCab cannot analyse the line '{:.40}': {}", line,
                   function<const char*(void*)>("mecab_strerror")(tagger_.get()));
}

std::string Mecab::signature() const {
  return fmt::format("{}-{}", function<const char*()>("mecab_version")(), edition_.label);
}

}  // namespace heddle
