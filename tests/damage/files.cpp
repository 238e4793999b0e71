#include "tests/damage/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

namespace mqstore::damage {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLargeMark = "large file\n";
constexpr std::size_t kListedPage = 4096;

class Descriptor {
 public:
  Descriptor(const Path& path, int flags) : number_(::open(path.c_str(), flags, 0644)) {
    if (number_ < 0) throw std::runtime_error("cannot open " + path.native());
  }
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  [[nodiscard]] off_t seek(off_t from, int whence) const { return ::lseek(number_, from, whence); }
  void read(off_t at, std::string& bytes) const {
    if (::pread(number_, bytes.data(), bytes.size(), at) < 0) throw std::runtime_error("read");
  }
  void write(off_t at, std::string_view bytes) const {
    if (::pwrite(number_, bytes.data(), bytes.size(), at) != std::ssize(bytes)) {
      throw std::runtime_error("write");
    }
  }
  void resize(off_t size) const {
    if (::ftruncate(number_, size) != 0) throw std::runtime_error("resize");
  }

 private:
  int number_;
};

void append_number(std::string& bytes, off_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

off_t take_number(std::string_view& bytes) {
  off_t number = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&number), sizeof number));
  return number;
}

Bytes read_bytes(const Path& path) {
  const Descriptor file(path, O_RDONLY);
  const off_t size = file.seek(0, SEEK_END);
  if (static_cast<std::size_t>(size) <= kLargeFileBytes) {
    std::string bytes(static_cast<std::size_t>(size), '\0');
    file.read(0, bytes);
    return std::make_shared<const std::string>(std::move(bytes));
  }
  std::string list(kLargeMark);
  append_number(list, size);
  const std::string zeros(kListedPage, '\0');
  for (off_t at = file.seek(0, SEEK_DATA); at >= 0;
       at = file.seek(at + std::ssize(zeros), SEEK_DATA)) {
    std::string page = zeros;
    file.read(at, page);
    if (page == zeros) continue;
    append_number(list, at);
    list += page;
  }
  return std::make_shared<const std::string>(std::move(list));
}

void write_bytes(const Path& path, const Bytes& bytes) {
  const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!is_large(bytes)) return file.write(0, *bytes);
  std::string_view list = std::string_view(*bytes).substr(kLargeMark.size());
  const off_t size = take_number(list);
  for (; !list.empty(); list.remove_prefix(kListedPage)) {
    const off_t at = take_number(list);
    file.write(at, list.substr(0, kListedPage));
  }
  file.resize(size);
}

bool is_same(const Bytes& one, const Bytes& other) {
  return one == other || (one && other && *one == *other);
}

}  // namespace

bool is_large(const Bytes& bytes) { return bytes && bytes->starts_with(kLargeMark); }

Files read_files(const Path& root) {
  Files files;
  for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    std::string name = entry->path().native().substr(root.native().size() + 1);
    if (name == "mqstore" || name == "lock") {
      entry.disable_recursion_pending();
    } else {
      files[std::move(name)] = entry->is_directory() ? nullptr : read_bytes(entry->path());
    }
  }
  return files;
}

void write_files(const Path& root, const Files& present, const Files& wanted) {
  for (auto file = present.rbegin(); file != present.rend(); ++file) {
    if (!wanted.contains(file->first)) fs::remove(root / file->first);
  }
  for (const auto& [name, bytes] : wanted) {
    const auto found = present.find(name);
    if (found != present.end() && is_same(found->second, bytes)) continue;
    if (bytes) {
      write_bytes(root / name, bytes);
    } else {
      fs::create_directory(root / name);
    }
  }
}

std::string first_difference(const Files& one, const Files& other) {
  for (const auto& [name, bytes] : one) {
    const auto found = other.find(name);
    if (found == other.end() || !is_same(bytes, found->second)) return name;
  }
  for (const auto& [name, bytes] : other) {
    if (!one.contains(name)) return name;
  }
  return {};
}

}  // namespace mqstore::damage
