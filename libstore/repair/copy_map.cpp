#include "libstore/repair/copy_map.hpp"

#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/text.hpp"

// Version 1 is text, with a tab after each number:
//   mqstore-copy  1  <CRC of all after this line>
//   <stage>
//   <kind> <size> <owner> <group> <mode> <modification time> <pass> <position>
//       <n> <n begin, end pairs> <length of the name> <name>
namespace mqstore {
namespace {

constexpr std::string_view kCopyMapMagic = "mqstore-copy", kCopyMapVersion = "1";
constexpr std::int64_t kLargestCopiedFile = std::int64_t{1} << 60;

[[noreturn]] void reject_copy_map(std::string_view why) {
  fail(ErrorKind::bad_input, "its record of progress is damaged ({})", why);
}

std::int64_t take_field(std::string_view& text, std::int64_t min = 0,
                        std::int64_t max = INT64_MAX) {
  const auto number = take_number_field(text, min, max);
  if (!number) reject_copy_map("a number is out of range");
  return *number;
}

CopyItem take_copy_item(std::string_view& text) {
  using Kind = CopyItem::Kind;
  CopyItem item;
  item.kind = static_cast<Kind>(take_field(text, 0, static_cast<int>(Kind::unexamined)));
  item.size = take_field(text, 0, item.kind == Kind::file ? kLargestCopiedFile : 0);
  item.attributes = {take_field(text), take_field(text), take_field(text),
                     take_field(text, INT64_MIN)};
  item.pass = take_field(text);
  item.position = take_field(text, 0, item.size);
  std::int64_t end = 0;
  for (std::int64_t count = take_field(text); count > 0; --count) {
    const std::int64_t begin = take_field(text, end, item.size);
    end = take_field(text, begin + 1, item.size);
    item.missing.push_back({begin, end});
  }
  return item;
}

void take_line_end(std::string_view& text) {
  if (!text.starts_with('\n')) reject_copy_map("a line does not end");
  text.remove_prefix(1);
}

}  // namespace

std::string print_copy_map(const CopyMap& map) {
  std::string text = fmt::format("{}\t\n", static_cast<int>(map.stage));
  for (const auto& [name, item] : map.items) {
    const io::Attributes& a = item.attributes;
    text += fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t", static_cast<int>(item.kind),
                        item.size, a.owner, a.group, a.mode, a.modified_ns, item.pass,
                        item.position, item.missing.size());
    for (const io::Extent one : item.missing) text += fmt::format("{}\t{}\t", one.begin, one.end);
    text += fmt::format("{}\t{}\n", name.size(), name);
  }
  return fmt::format("{}\t{}\t{}\n{}", kCopyMapMagic, kCopyMapVersion, masked_crc32(text), text);
}

CopyMap parse_copy_map(std::string_view text) {
  using Stage = CopyMap::Stage;
  std::string_view head = take_until(text, '\n');
  if (take_until(head, '\t') != kCopyMapMagic) reject_copy_map("its first line is wrong");
  if (take_until(head, '\t') != kCopyMapVersion) {
    fail(ErrorKind::unsupported, "another version of mqstore began it");
  }
  if (take_field(head) != masked_crc32(text)) reject_copy_map("it fails its CRC");

  CopyMap map{static_cast<Stage>(take_field(text, 0, static_cast<int>(Stage::repairing)))};
  for (take_line_end(text); !text.empty(); take_line_end(text)) {
    CopyItem item = take_copy_item(text);
    const auto length = static_cast<std::size_t>(take_field(text, 1));
    if (length > text.size()) reject_copy_map("a name is truncated");
    map.items[std::string(text.substr(0, length))] = std::move(item);
    text.remove_prefix(length);
  }
  return map;
}

}  // namespace mqstore
