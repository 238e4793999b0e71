#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "libstore/journal/journal_draft.hpp"

namespace mqstore {

/// New bytes for files that keep their size. Each file gets them in ascending order.
class FileEdits {
 public:
  explicit FileEdits(JournalDraft& draft) : draft_(draft) {}

  void put(const Path& file, std::int64_t at, std::string_view bytes) {
    if (file != open_for_) {
      staged_ = io::File::open_for_writing(draft_.staged(file));
      open_for_ = file;
    }
    staged_.value().write_at(at, bytes);
    std::vector<io::Extent>& extents = extents_[file];
    if (extents.empty() || extents.back().end != at) extents.push_back({at});
    extents.back().end = at + std::ssize(bytes);
  }

  void record() {
    for (auto& [file, extents] : std::exchange(extents_, {})) {
      std::sort(extents.begin(), extents.end(),
                [](io::Extent a, io::Extent b) { return a.begin < b.begin; });
      draft_.edit(file, io::File::open(file).size(), std::move(extents));
    }
  }

 private:
  JournalDraft& draft_;
  Path open_for_;
  std::optional<io::File> staged_;
  std::map<Path, std::vector<io::Extent>> extents_;
};

}  // namespace mqstore
