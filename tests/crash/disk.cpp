#include "tests/crash/disk.hpp"

#include <algorithm>
#include <utility>

#include "formats/text.hpp"

namespace mqstore::crash {
namespace {

using io::Step;

template <typename Names, typename Edit>
void apply_edit(Names& names, const Edit& edit) {
  if (edit.target) {
    names[edit.name] = *edit.target;
  } else {
    names.erase(edit.name);
  }
}

Content mix(const std::vector<Content>& versions, std::mt19937& random, double chance) {
  if (versions.size() == 1) return versions.front();
  // Each write in turn lands or not, and brings along those before it in that sector.
  const auto pick = [&]() -> const FileContent& {
    std::size_t at = versions.size() - 1;
    while (at > 0 && !std::bernoulli_distribution(chance)(random)) --at;
    return *versions[at];
  };
  FileContent mixed{std::string(pick().bytes.size(), '\0'), pick().modified};
  for (std::size_t at = 0; at < mixed.bytes.size(); at += Disk::kSectorBytes) {
    const std::string& from = pick().bytes;
    if (at >= from.size()) continue;
    from.copy(&mixed.bytes[at], std::min(Disk::kSectorBytes, mixed.bytes.size() - at), at);
  }
  return std::make_shared<FileContent>(std::move(mixed));
}

}  // namespace

Disk::Disk(Path root) : root_(std::move(root)), nodes_(1) {
  for (const auto& [name, content] : read_image(root_)) {
    const Edit edit = edit_of(root_ / name, add_node(content));
    apply_edit(nodes_[edit.directory].initial, edit);
    apply_edit(nodes_[edit.directory].current, edit);
  }
}

std::optional<Disk::NodeId> Disk::find(const Path& path) const {
  std::string_view rest = path.native();
  if (!rest.starts_with(root_.native())) return std::nullopt;
  NodeId id = 0;
  for (rest.remove_prefix(root_.native().size()); !rest.empty();) {
    const std::string part(take_until(rest, '/'));
    if (part.empty()) continue;
    const auto found = nodes_[id].current.find(part);
    if (found == nodes_[id].current.end()) return std::nullopt;
    id = found->second;
  }
  return id;
}

Disk::Edit Disk::edit_of(const Path& path, std::optional<NodeId> target) const {
  return {find(path.parent_path()).value(), path.filename(), target};
}

Disk::NodeId Disk::add_node(Content content) {
  nodes_.emplace_back();
  if (content) nodes_.back().versions.push_back(std::move(content));
  return nodes_.size() - 1;
}

void Disk::change(std::vector<Edit> edits) {
  for (const Edit& edit : edits) apply_edit(nodes_[edit.directory].current, edit);
  changes_.push_back({std::move(edits)});
}

/// One step for the seam, but one change for each name in the tree.
void Disk::remove(const Path& path) {
  const Names children = nodes_[find(path).value()].current;
  for (const auto& child : children) remove(path / child.first);
  change({edit_of(path, std::nullopt)});
}

void Disk::reread(const Path& path) {
  const auto id = find(path);
  if (!id || nodes_[*id].versions.empty()) return;
  auto& versions = nodes_[*id].versions;
  Content now = read_content(path);
  if (now->bytes != versions.back()->bytes || now->modified != versions.back()->modified) {
    versions.push_back(std::move(now));
  }
}

void Disk::sync(NodeId id) {
  auto& versions = nodes_[id].versions;
  if (!versions.empty()) {
    versions.erase(versions.begin(), versions.end() - 1);
    return;
  }
  for (Change& one : changes_) {
    for (const Edit& edit : one.edits) one.is_durable |= edit.directory == id;
  }
}

void Disk::apply(Step step, const Path& path, const Path& other) {
  switch (step) {
    case Step::create_file:
      change({edit_of(path, add_node(std::make_shared<FileContent>()))});
      [[fallthrough]];
    case Step::resize:
    case Step::write:
    case Step::set_attributes:
      unsettled_[std::this_thread::get_id()] = path;
      return;
    case Step::create_directory:
      return change({edit_of(path, add_node(nullptr))});
    case Step::rename:
      return change({edit_of(other, find(path)), edit_of(path, std::nullopt)});
    case Step::remove:
      return remove(path);
    case Step::sync_file:
    case Step::sync_directory:
      reread(path);
      if (const auto id = find(path)) sync(*id);
      return;
    case Step::sync_file_system:
      for (NodeId id = 0; id < nodes_.size(); ++id) sync(id);
      return;
  }
}

void Disk::settle() {
  if (const auto last = unsettled_.extract(std::this_thread::get_id())) reread(last.mapped());
}

void Disk::settle_all() {
  for (const auto& last : std::exchange(unsettled_, {})) reread(last.second);
}

Image Disk::after_kill() const {
  std::mt19937 unused;
  return after_power_cut(unused, 1, 1);
}

Image Disk::after_power_cut(std::mt19937& random, double names, double sectors) const {
  std::vector<Names> landed;
  landed.reserve(nodes_.size());
  for (const Node& node : nodes_) landed.push_back(node.initial);
  for (const Change& one : changes_) {
    if (!one.is_durable && !std::bernoulli_distribution(names)(random)) continue;
    for (const Edit& edit : one.edits) apply_edit(landed[edit.directory], edit);
  }

  Image image;
  for (std::vector<std::pair<std::string, NodeId>> open{{"", 0}}; !open.empty();) {
    const auto [prefix, directory] = open.back();
    open.pop_back();
    for (const auto& [name, id] : landed[directory]) {
      const auto& versions = nodes_[id].versions;
      image[prefix + name] = versions.empty() ? nullptr : mix(versions, random, sectors);
      if (versions.empty()) open.emplace_back(prefix + name + '/', id);
    }
  }
  return image;
}

}  // namespace mqstore::crash
