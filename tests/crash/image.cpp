#include "tests/crash/image.hpp"

#include <boost/container_hash/hash.hpp>
#include <fstream>

#include "libstore/io/file.hpp"

namespace mqstore::crash {

namespace fs = std::filesystem;

Content read_content(const Path& file) {
  return std::make_shared<FileContent>(
      FileContent{io::read_file(file, INT32_MAX).value(), fs::last_write_time(file)});
}

Image read_image(const Path& root) {
  Image image;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    image[entry.path().native().substr(root.native().size() + 1)] =
        entry.is_directory() ? nullptr : read_content(entry);
  }
  return image;
}

void restore(const Image& image, const Path& root) {
  fs::remove_all(root);
  fs::create_directory(root);
  for (const auto& [name, content] : image) {
    const Path path = root / name;
    if (content) {
      std::ofstream(path, std::ios::binary) << content->bytes;
      fs::last_write_time(path, content->modified);
    } else {
      fs::create_directory(path);
    }
  }
}

std::size_t digest(const Image& image) {
  const std::hash<std::string> hash;
  std::size_t result = 0;
  for (const auto& [name, content] : image) {
    boost::hash_combine(result, hash(name));
    if (content) boost::hash_combine(result, hash(content->bytes));
  }
  return result;
}

}  // namespace mqstore::crash
