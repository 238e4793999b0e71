#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "libstore/io/seam.hpp"

namespace mqstore::io {

/// For each file size, how much speaks for it.
using SizeWeights = std::map<std::int64_t, int>;

/// The size with the most weight that a broker could map and that is a multiple of `unit_bytes`.
/// `expected_bytes` settles a tie, and stands if there is no such size.
[[nodiscard]] std::int64_t likeliest_file_bytes(const SizeWeights& weights,
                                                std::int64_t expected_bytes,
                                                std::int64_t unit_bytes);

/// A listing of equally sized files that together hold one stream, each named by the position of
/// its first byte: a commit log or a consume queue. It holds nothing open.
class FileChain {
 public:
  struct Member {
    std::int64_t start = 0;
    std::int64_t size = 0;  ///< As found; other than file_bytes() in a damaged store.
    std::int64_t modified_ns = 0;
    std::size_t directory = 0;
  };

  FileChain() = default;
  /// The file size is inferred from the sizes of the files and the distances between their names,
  /// unless `known_bytes` gives it.
  FileChain(const std::vector<Path>& directories, std::int64_t expected_bytes,
            std::int64_t unit_bytes = 1, ReadErrors* errors = nullptr,
            std::int64_t known_bytes = 0);
  /// One file, whatever its name, whose first byte is at `start`.
  [[nodiscard]] static FileChain of_one_file(const Path& file, std::int64_t start);

  [[nodiscard]] static std::string name_for(std::int64_t start);

  [[nodiscard]] std::int64_t file_bytes() const { return file_bytes_; }
  /// Sorted by start.
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  /// Entries that are no part of the chain: a wrong name, or a second file for one position.
  [[nodiscard]] const std::vector<std::string>& strays() const { return strays_; }

  [[nodiscard]] Path path_of(const Member& member) const;
  /// The member that covers `position`, else the first after it; null if there is none.
  [[nodiscard]] const Member* at_or_after(std::int64_t position) const;
  /// The member that covers `position`; null if there is none.
  [[nodiscard]] const Member* at(std::int64_t position) const;

  /// Reads from the stream, with zeros where no file has the bytes.
  void read(std::int64_t position, std::span<char> out) const;

 private:
  std::vector<std::string> directories_;
  std::string only_name_;
  std::vector<Member> members_;
  std::vector<std::string> strays_;
  std::int64_t file_bytes_ = 1;
  ReadErrors* errors_ = nullptr;
};

}  // namespace mqstore::io
