#pragma once

#include "libstore/io/attributes.hpp"
#include "libstore/repair/unfinished_copy.hpp"

namespace mqstore {

/// The directory of a new store. Unless finish() is called, it is left as it was found.
class Destination {
 public:
  /// Throws bad_input unless `root` is absent, empty, or what an interrupted copy has left.
  static void check(const Store& source, const Path& root);

  Destination(const Store& source, Path root);
  Destination(const Destination&) = delete;
  ~Destination();

  [[nodiscard]] const Path& root() const { return root_; }
  /// A name for a file that is gone once the copy is finished.
  [[nodiscard]] Path scratch_path() const;
  /// Durably removes all but the mark.
  void clear() const;
  /// All that was written must be durable.
  void finish();

 private:
  void remove_quietly() const noexcept;

  Path root_;
  bool was_absent_, is_finished_ = false;
  std::optional<io::Attributes> found_;
  UnfinishedCopy unfinished_;
};

}  // namespace mqstore
