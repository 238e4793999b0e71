#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "formats/record.hpp"
#include "libstore/io/mapped_file.hpp"

// Finding messages in bytes that no broker reads: undo data, saved lines, spare segments.
namespace mqstore {

/// A record that lies in a file, or that one line of it describes.
struct LooseRecord {
  const RecordView& record;
  io::Extent place;
  bool is_intact = true;
};

/// What is left of some messages, and how to know it.
class Remnants {
 public:
  enum class Form { bytes, json_lines };
  /// These bytes of the file must go: for `stand_in` if that is not empty, else for filling.
  using Found = std::function<void(io::Extent place, std::string_view stand_in)>;

  /// Visits whatever has the form of a record, wherever it lies.
  static void for_each_record(const io::MappedFile& file, std::int64_t from, Form form,
                              const std::function<void(const LooseRecord&)>& visit);

  /// The keys of a trace record are those of other messages too, and do not count.
  void add(const RecordView& record, bool with_keys = true);
  /// Damaged bytes go if they lie near this text.
  void add_text(std::string_view text);
  /// Whether an intact record is one of the messages, or has its id and a key of it.
  [[nodiscard]] bool resembles(const RecordView& record) const;
  /// A key or an id of which no record may be left.
  void add_key(std::string_view key, std::int32_t record_bytes = 0);

  [[nodiscard]] std::size_t count() const { return contents_.size(); }
  [[nodiscard]] bool empty() const { return contents_.empty() && keys_.empty() && pieces_.empty(); }
  [[nodiscard]] bool has_key(std::string_view key) const;
  [[nodiscard]] const std::unordered_set<std::uint64_t>& id_hashes() const { return ids_; }

  /// Finds whole and damaged records, and among bytes that are no intact record, what lies around
  /// a key or an end of a body. `places` are more such bytes, in order. Intact records of other
  /// messages are never touched.
  void find(const io::MappedFile& file, std::int64_t from, Form form,
            std::span<const io::Extent> places, const Found& found) const;

 private:
  struct Piece {
    std::int32_t record_bytes = 0;
    bool is_word = false;  ///< It does not count inside a longer one.
  };

  void add_piece(std::string_view bytes, Piece piece);
  void find_pieces(const io::MappedFile& file, io::Extent gap,
                   const std::function<void(io::Extent)>& found) const;

  std::unordered_set<std::uint64_t> ids_, contents_, keys_;
  std::unordered_map<std::uint64_t, Piece> pieces_;  ///< By hash.
  /// By the first four bytes of a piece, a bit for each length that one has.
  std::unordered_map<std::uint32_t, std::uint64_t> lengths_;
};

}  // namespace mqstore
