#include "io/data/staged_dataset.hpp"

#include <set>

#include "io/data/cleaning.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr const char* staging_name = ".unfinished";

void require_dataset_or_nothing(const fs::path& out) {
  if (has_embedded_checksum(out / DatasetIndex::file)) return;
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(out), {})) {
    const std::string name = entry.filename();
    if (name == staging_name) continue;
    throw InputError("{} holds {} and is not a heddle dataset; give --out a new or empty folder",
                     out.string(), name);
  }
}

std::optional<DatasetIndex> readable_index(const fs::path& folder) {
  try {
    return DatasetIndex::read(folder);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool have_the_same_files(const DatasetIndex& old, const DatasetIndex& index) {
  const auto identity = [](const FileDigest& digest) { return std::pair(digest.file, digest.checksum); };
  return old.is_text == index.is_text && old.labels == index.labels &&
         std::ranges::equal(old.files(), index.files(), {}, identity, identity);
}

}  // namespace

StagedDataset::StagedDataset(const fs::path& out)
    : out_(out), folder_(out / staging_name), out_is_new_(!fs::exists(out)) {
  make_writable_folder(out_);
  require_dataset_or_nothing(out_);
  make_writable_folder(folder_);
  // What a killed process has staged is simply overwritten.
  if (lock_.emplace(folder_ / "lock", File::Mode::update).try_lock() == File::Lock::held_by_another) {
    throw InputError("another process is preparing {}", out_.string());
  }
}

StagedDataset::~StagedDataset() {
  lock_.reset();  // NFS keeps a folder that holds an open file
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  if (out_is_new_) fs::remove(out_, ignored);  // only if it is empty
}

void StagedDataset::publish(const DatasetIndex& index, bool replace) const {
  index.write(folder_);
  const fs::path staged_index = folder_ / DatasetIndex::file;
  const fs::path out_index = out_ / DatasetIndex::file;
  if (fs::exists(out_index)) {
    const std::optional<DatasetIndex> old = readable_index(out_);
    if (old && have_the_same_files(*old, index)) {
      note("{} already holds this same dataset", out_.string());
    } else if (replace) {
      for (const FileDigest& digest : old ? old->files() : std::vector<FileDigest>()) {
        fs::remove(out_ / fs::path(digest.file).filename());
      }
    } else {
      throw InputError("{} already holds a different dataset; give another --out, or --force to replace it",
                       out_.string());
    }
  }
  // The index goes first: a kill among these renames leaves a dataset that names what it lacks, and that the
  // same command mends.
  rename_durably(staged_index, out_index);
  for (const FileDigest& digest : index.files()) rename_durably(folder_ / digest.file, out_ / digest.file);
  fs::remove(out_ / DropList::file);
  if (fs::exists(folder_ / DropList::file)) rename_durably(folder_ / DropList::file, out_ / DropList::file);
}

}  // namespace heddle
