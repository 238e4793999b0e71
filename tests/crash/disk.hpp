#pragma once

#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "libstore/io/seam.hpp"
#include "tests/crash/image.hpp"

namespace mqstore::crash {

/// Follows the steps taken in one real directory, and tells what a crash could leave of it.
///
/// It promises no more than POSIX does. Until a file is synced, its size, its time and each of its
/// sectors may be as they were after any one write. Until a directory is synced, each change to its
/// names may or may not have landed, in any combination; a rename lands whole. Syncing a file does
/// nothing for its name.
class Disk {
 public:
  /// Smaller than a page, which is harsher, and lets tiny files tear.
  static constexpr std::size_t kSectorBytes = 512;

  /// What `root` holds now is durable.
  explicit Disk(Path root);

  /// Takes in a step that this thread is about to take.
  void apply(io::Step step, const Path& path, const Path& other);
  /// Reads the outcome of this thread's last step, or of every thread's. The seam shows no bytes.
  void settle();
  void settle_all();

  [[nodiscard]] Image after_kill() const;
  /// `names` and `sectors` are the chances that an unsynced change of that kind has landed.
  [[nodiscard]] Image after_power_cut(std::mt19937& random, double names, double sectors) const;

 private:
  using NodeId = std::size_t;
  using Names = std::map<std::string, NodeId>;
  struct Node {
    std::vector<Content> versions;  ///< Of a file, from the durable one on. A directory has none.
    Names initial, current;
  };
  struct Edit {
    NodeId directory;
    std::string name;
    std::optional<NodeId> target;
  };
  struct Change {
    std::vector<Edit> edits;
    bool is_durable = false;
  };

  [[nodiscard]] std::optional<NodeId> find(const Path& path) const;
  [[nodiscard]] Edit edit_of(const Path& path, std::optional<NodeId> target) const;
  NodeId add_node(Content content);
  void change(std::vector<Edit> edits);
  void remove(const Path& path);
  void reread(const Path& path);
  void sync(NodeId id);

  Path root_;
  std::vector<Node> nodes_;
  std::vector<Change> changes_;
  std::map<std::thread::id, Path> unsettled_;
};

}  // namespace mqstore::crash
