#include "libstore/erase/remnants.hpp"

#include <algorithm>
#include <bit>
#include <cctype>

#include "formats/dispatch_facts.hpp"
#include "formats/erased_record.hpp"
#include "formats/filter/json_fields.hpp"
#include "formats/message_json_reader.hpp"
#include "formats/record_encoder.hpp"
#include "libstore/search/message_hashes.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint32_t), kLeastBodyBytes = 8, kPieceBytes = 48;

/// Visits the stretches of `range` that are no holes, each with the few bytes before it.
template <typename Visit>
void for_each_stretch(const io::MappedFile& file, io::Extent range, const Visit& visit) {
  for (std::int64_t at = range.begin; at < range.end;) {
    const auto content = file.next_content(at);
    if (!content || content->begin >= range.end) return;
    const std::int64_t begin = std::max(at, content->begin - std::int64_t{kWordBytes});
    at = std::min(content->end, range.end);
    at = std::max(at, visit(io::Extent{begin, at}));
  }
}

void for_each_loose_record(const io::MappedFile& file, std::int64_t from,
                           const std::function<void(const LooseRecord&)>& visit) {
  constexpr std::string_view kMagicStart = "\xDA\xA3\x20";
  constexpr auto kMagicAt = static_cast<std::int64_t>(record_layout::kMagicAt);
  const std::string_view bytes = file.bytes();
  RecordView record;
  for_each_stretch(file, {from + kMagicAt, std::ssize(bytes)}, [&](io::Extent stretch) {
    const std::string_view searched = bytes.substr(0, stretch.end + kMagicStart.size() - 1);
    std::int64_t at = stretch.begin;
    for (std::size_t magic = 0;
         (magic = searched.find(kMagicStart, at)) != std::string_view::npos;) {
      const std::int64_t start = static_cast<std::int64_t>(magic) - kMagicAt;
      at = start + kMagicAt + 1;
      if (record.parse(bytes.substr(start)) != Defect::none) continue;
      const bool is_intact = record.check(bytes.substr(start), record.log_offset()) == Defect::none;
      visit({record, {start, start + record.size()}, is_intact});
      if (is_intact) at = start + record.size() + kMagicAt;
    }
    return at;
  });
}

void for_each_saved_line(const io::MappedFile& file,
                         const std::function<void(const LooseRecord&)>& visit) {
  const std::array<std::string, 3> place_fields{"/queueOffset", "/commitLogOffset", "/storeHost"};
  MessageJsonReader reader({});
  std::string padded, encoded;
  RecordView record;
  for (std::string_view rest = file.bytes(); !rest.empty();) {
    const std::int64_t at = rest.data() - file.bytes().data();
    const std::string_view line = take_until(rest, '\n');
    padded.assign(line).append(MessageJsonReader::kPaddingBytes, '\0');
    try {
      const MessageDraft& draft = reader.read({padded.data(), line.size()});
      RecordContent content{.topic = draft.topic,
                            .body = draft.body,
                            .properties = draft.properties,
                            .sys_flag = draft.sys_flag & ~sys_flag::kCompressed,
                            .born_timestamp = draft.born_timestamp.value_or(0)};
      std::array<sql::Value, 3> place;
      read_json_fields(line, place_fields, place);
      const auto number = [](const sql::Value& value) {
        return std::holds_alternative<std::int64_t>(value) ? std::get<std::int64_t>(value) : -1;
      };
      if (const auto* host = std::get_if<std::string_view>(&place[2])) {
        content.store_host = Host::parse(*host);
      }
      encoded.resize(encoded_size(content));
      encode_record(encoded.data(), content);
      place_record(encoded,
                   {draft.queue_id.value_or(0),
                    {number(place[0])},
                    {number(place[1])},
                    draft.store_timestamp.value_or(0)},
                   false);
    } catch (const Error&) {
      continue;  // It is searched like any other bytes.
    }
    if (record.parse(encoded) == Defect::none) visit({record, {at, at + std::ssize(line)}});
  }
}

bool is_in_word(std::string_view bytes, std::int64_t at) {
  return at >= 0 && at < std::ssize(bytes) &&
         std::isalnum(static_cast<unsigned char>(bytes[at])) != 0;
}

}  // namespace

void Remnants::for_each_record(const io::MappedFile& file, std::int64_t from, Form form,
                               const std::function<void(const LooseRecord&)>& visit) {
  form == Form::bytes ? for_each_loose_record(file, from, visit) : for_each_saved_line(file, visit);
}

void Remnants::add_text(std::string_view text) {
  constexpr auto kNearBytes = static_cast<std::int32_t>(64 * kKiB);
  add_piece(text.substr(0, kPieceBytes), {kNearBytes});
}

bool Remnants::resembles(const RecordView& record) const {
  bool has_one = contents_.contains(content_hash_of(record));
  for_each_piece(find_property(record.properties(), property::kKeys), ' ',
                 [&](std::string_view key) { has_one = has_one || has_key(key); });
  return has_one;
}

void Remnants::add(const RecordView& record, bool with_keys) {
  ids_.insert(id_hash_of(record));
  contents_.insert(content_hash_of(record));
  if (!with_keys) return;
  for_each_key(DispatchProperties(record.properties()),
               [&](std::string_view key) { add_key(key, record.size()); });
  std::string scratch;
  for (const std::string_view body : {record.body(), plain_or_stored_body(record, scratch)}) {
    if (body.size() < kLeastBodyBytes) continue;
    const std::size_t size = std::min(body.size(), kPieceBytes);
    add_piece(body.substr(0, size), {record.size()});
    add_piece(body.substr(body.size() - size), {record.size()});
  }
}

void Remnants::add_key(std::string_view key, std::int32_t record_bytes) {
  if (key.empty()) return;
  keys_.insert(hash_of_text(key));
  add_piece(key.substr(0, kPieceBytes), {record_bytes, key.size() <= kPieceBytes});
}

bool Remnants::has_key(std::string_view key) const { return keys_.contains(hash_of_text(key)); }

void Remnants::add_piece(std::string_view bytes, Piece piece) {
  if (bytes.size() < kWordBytes || all_zero(bytes.substr(0, kWordBytes))) return;
  lengths_[load_be<std::uint32_t>(bytes.data())] |= std::uint64_t{1} << bytes.size();
  Piece& known = pieces_.try_emplace(hash_of_text(bytes), piece).first->second;
  known = {std::max(known.record_bytes, piece.record_bytes), known.is_word && piece.is_word};
}

void Remnants::find_pieces(const io::MappedFile& file, io::Extent gap,
                           const std::function<void(io::Extent)>& found) const {
  const std::string_view bytes = file.bytes().substr(0, gap.end);
  for_each_stretch(
      file, {gap.begin, gap.end - std::int64_t{kWordBytes} + 1}, [&](io::Extent stretch) {
        for (std::int64_t at = stretch.begin; at < stretch.end; ++at) {
          const auto word = load_be<std::uint32_t>(&bytes[at]);
          const auto lengths = word == 0 ? lengths_.end() : lengths_.find(word);
          if (lengths == lengths_.end()) continue;
          for (std::uint64_t rest = lengths->second; rest != 0; rest &= rest - 1) {
            const std::int64_t size = std::countr_zero(rest);
            const auto piece = pieces_.find(hash_of_text(bytes.substr(at, size)));
            if (piece == pieces_.end()) continue;
            const auto [around, is_word] = piece->second;
            if (is_word && (is_in_word(bytes, at - 1) || is_in_word(bytes, at + size))) continue;
            found({std::max(at - around, gap.begin), std::min(at + size + around, gap.end)});
          }
        }
        return stretch.end;
      });
}

void Remnants::find(const io::MappedFile& file, std::int64_t from, Form form,
                    std::span<const io::Extent> places, const Found& found) const {
  const std::string_view bytes = file.bytes();
  const auto fill = [&](io::Extent place) {
    if (form == Form::json_lines) {  // Whole lines go.
      place = {static_cast<std::int64_t>(bytes.rfind('\n', place.begin) + 1),
               static_cast<std::int64_t>(std::min(bytes.find('\n', place.end - 1), bytes.size()))};
    }
    if (!all_zero(bytes.substr(place.begin, place.end - place.begin))) found(place, {});
  };
  const auto search_gap = [&](io::Extent gap) {
    if (gap.begin >= gap.end) return;
    find_pieces(file, gap, fill);
    for (; !places.empty() && places.front().begin < gap.end; places = places.subspan(1)) {
      const io::Extent part{std::max(places.front().begin, gap.begin),
                            std::min(places.front().end, gap.end)};
      if (part.begin < part.end) fill(part);
    }
  };
  std::int64_t searched = from;
  for_each_record(file, from, form, [&](const LooseRecord& loose) {
    const bool has_id = !loose.record.is_from_repair() && ids_.contains(id_hash_of(loose.record));
    if (!loose.is_intact) {
      if (has_id) fill(loose.place);
      return;
    }
    search_gap({searched, loose.place.begin});
    searched = loose.place.end;
    if (!has_id || !contents_.contains(content_hash_of(loose.record))) return;
    found(loose.place, form == Form::bytes ? stand_in_for_erased(loose.record) : "");
  });
  search_gap({searched, std::ssize(bytes)});
  file.confirm({from, std::ssize(bytes)});
}

}  // namespace mqstore
