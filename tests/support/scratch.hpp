#pragma once

#include <filesystem>
#include <string>

namespace mqstore::testing {

[[nodiscard]] std::filesystem::path testdata(const std::string& name);

/// A temporary directory, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Unpacks testdata/NAME.tar.zst here. The folder returned holds store/, broker.conf and truth/.
  std::filesystem::path unpack(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace mqstore::testing
