#include "libstore/journal/manifest.hpp"

#include "formats/base64.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

// Version 2 is text, with tabs between the fields:
//   mqstore-repair  2  <CRC of the other lines>
//   fingerprint  <number>
//   file | directory  <side before>  <side after>  <content end>  <n>  <n begin, end pairs>  <name>
//   moved  <the same>                Not in version 1.
//   resync  <fork offset, or -1>  <messages discarded>
//   healed  <messages taken from sources>
//   warning  <code>  <log offset, or -1>  <file>  <message>  <fix>
//   kept-in  <Base64>
//   action  <code>  <file>  <message>
//   lost  <queue id>  <first offset>  <count>  <topic>
//   from | until  <time>             These add to the `lost` above them.
//   sent-to | id | key  <Base64>     Version 1 has none of them.
// A side is: exists (0 or 1), size, owner, group, mode, modification time, checksum.
namespace mqstore {
namespace {

constexpr std::string_view kMagic = "mqstore-repair", kVersion = "2";
/// Beyond this size a manifest takes no more keys and ids, so that it can still be read.
constexpr std::size_t kMostBytesWithKeys = 64 * kMiB;
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50;

[[noreturn]] void reject(std::string_view why) {
  fail(ErrorKind::bad_input, "its manifest is damaged ({})", why);
}

std::int64_t take_number(std::string_view& line, std::int64_t min = 0,
                         std::int64_t max = INT64_MAX) {
  const auto number = take_number_field(line, min, max);
  if (!number) reject("a number is out of range");
  return *number;
}

std::string print_side(const Side& side) {
  const io::Attributes& a = side.attributes;
  return fmt::format("{:d}\t{}\t{}\t{}\t{}\t{}\t{}", side.exists, side.size, a.owner, a.group,
                     a.mode, a.modified_ns, side.checksum);
}

Side take_side(std::string_view& line) {
  return {take_number(line, 0, 1) == 1,
          take_number(line, 0, kMostBytes),
          {take_number(line), take_number(line), take_number(line), take_number(line, INT64_MIN)},
          take_number(line)};
}

Change parse_change(std::string_view line, bool is_directory) {
  Change change{{}, is_directory, take_side(line), take_side(line), take_number(line)};
  std::int64_t end = 0;
  for (std::int64_t count = take_number(line); count > 0; --count) {
    const std::int64_t begin = take_number(line, end, kMostBytes);
    end = take_number(line, begin, kMostBytes);
    change.extents.push_back({begin, end});
  }
  change.name = line;
  return change;
}

void add_text_line(std::string& text, std::string_view kind, std::string_view value) {
  if (value.empty() || text.size() > kMostBytesWithKeys) return;
  std::string encoded(value.size() / 3 * 4 + 4, '\0');
  encoded.resize(put_base64(encoded.data(), value) - encoded.data());
  text += fmt::format("{}\t{}\n", kind, encoded);
}

/// Returns false if the line is of another kind.
bool parse_lost_detail(std::string_view kind, std::string_view line, LostMessages& lost) {
  if (kind == "from" || kind == "until") {
    (kind == "from" ? lost.stored_from : lost.stored_until) = take_number(line, INT64_MIN);
    return true;
  }
  std::string* value = kind == "sent-to" ? &lost.real_topic
                       : kind == "id"    ? &lost.msg_id
                       : kind == "key"   ? &lost.keys.emplace_back()
                                         : nullptr;
  return value != nullptr && decode_base64(line, *value);
}

void parse_line(std::string_view line, Manifest& manifest) {
  const std::string_view kind = take_until(line, '\t');
  if (kind == "fingerprint") {
    manifest.fingerprint = take_number(line, INT64_MIN);
  } else if (kind == "file" || kind == "directory") {
    manifest.changes.push_back(parse_change(line, kind == "directory"));
  } else if (kind == "moved") {
    Change& change = manifest.changes.emplace_back(parse_change(line, false));
    change.is_moved = true;
    if (change.before.exists == change.after.exists)
      reject("a moved file is neither added nor removed");
  } else if (kind == "resync") {
    const LogOffset fork{take_number(line, -1)};
    manifest.resync = {fork.value < 0 ? std::nullopt : std::optional(fork),
                       take_number(line, 0, kMostBytes)};
  } else if (kind == "healed") {
    manifest.healed = take_number(line, 0, kMostBytes);
  } else if (kind == "warning") {
    Finding& warning = manifest.warnings.emplace_back();
    warning.severity = Severity::warning;
    warning.code = take_until(line, '\t');
    if (const std::int64_t offset = take_number(line, -1); offset >= 0) warning.offset = offset;
    warning.file = take_until(line, '\t');
    warning.message = take_until(line, '\t');
    warning.fix = line;
  } else if (kind == "kept-in") {
    std::string path;
    if (!decode_base64(line, path) || !path.starts_with('/')) reject("a path is not absolute");
    manifest.kept_in = path;
  } else if (kind == "action") {
    manifest.actions.push_back(
        {std::string(take_until(line, '\t')), take_until(line, '\t'), std::string(line)});
  } else if (kind == "lost") {
    const auto id = static_cast<std::int32_t>(take_number(line, 0, INT32_MAX));
    const QueueOffset first{take_number(line, 0, INT64_MAX / 2)};
    const std::int64_t count = take_number(line, 0, kMostBytes);
    manifest.lost.push_back({{std::string(line), id}, first, count});
  } else if (manifest.lost.empty() || !parse_lost_detail(kind, line, manifest.lost.back())) {
    reject("a line has an unknown type");
  }
}

}  // namespace

std::string print_manifest(const Manifest& manifest) {
  std::string text = fmt::format("fingerprint\t{}\n", manifest.fingerprint);
  if (manifest.healed > 0) text += fmt::format("healed\t{}\n", manifest.healed);
  if (const auto& facts = manifest.resync) {
    text += fmt::format("resync\t{}\t{}\n", facts->fork.value_or(LogOffset{-1}).value,
                        facts->discarded);
  }
  add_text_line(text, "kept-in", manifest.kept_in.native());
  for (const Change& change : manifest.changes) {
    const char* kind = change.is_directory ? "directory" : change.is_moved ? "moved" : "file";
    text += fmt::format("{}\t{}\t{}\t{}\t{}\t", kind, print_side(change.before),
                        print_side(change.after), change.content_end, change.extents.size());
    for (const io::Extent extent : change.extents) {
      text += fmt::format("{}\t{}\t", extent.begin, extent.end);
    }
    text += change.name + '\n';
  }
  for (const RepairAction& action : manifest.actions) {
    text += fmt::format("action\t{}\t{}\t{}\n", action.code, printable(action.file.native()),
                        action.message);
  }
  for (const Finding& warning : manifest.warnings) {
    text += fmt::format("warning\t{}\t{}\t{}\t{}\t{}\n", warning.code, warning.offset.value_or(-1),
                        printable(warning.file.native()), printable(warning.message),
                        printable(warning.fix));
  }
  for (const LostMessages& lost : manifest.lost) {
    text += fmt::format("lost\t{}\t{}\t{}\t{}\n", lost.queue.queue_id, lost.first.value, lost.count,
                        lost.queue.topic);
    if (lost.stored_from) text += fmt::format("from\t{}\n", *lost.stored_from);
    if (lost.stored_until) text += fmt::format("until\t{}\n", *lost.stored_until);
    add_text_line(text, "sent-to", lost.real_topic);
    add_text_line(text, "id", lost.msg_id);
    for (const std::string& key : lost.keys) add_text_line(text, "key", key);
  }
  return fmt::format("{}\t{}\t{}\n{}", kMagic, kVersion, masked_crc32(text), text);
}

Manifest parse_manifest(std::string_view text) {
  std::string_view head = take_until(text, '\n');
  if (take_until(head, '\t') != kMagic) reject("its first line is wrong");
  if (const auto version = take_until(head, '\t'); version != kVersion && version != "1") {
    fail(ErrorKind::unsupported, "another version of mqstore wrote it; use that version");
  }
  if (take_number(head) != masked_crc32(text)) reject("it fails its CRC");
  Manifest manifest;
  while (!text.empty()) parse_line(take_until(text, '\n'), manifest);
  return manifest;
}

}  // namespace mqstore
