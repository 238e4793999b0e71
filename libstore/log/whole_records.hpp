#pragma once

#include <functional>

#include "formats/record.hpp"
#include "libstore/io/mapped_file.hpp"

// Finding records by their magic, wherever they lie. The Scanner takes only those that are in
// place.
namespace mqstore {

/// Visits each record that starts in `range` and is intact apart from where it lies, with its
/// position in the file, until `visit` returns false. The record borrows from the mapping.
void for_each_whole_record(const io::Mapping& file, io::Extent range,
                           const std::function<bool(std::int64_t, const RecordView&)>& visit);

/// The size that the end-of-file blank at the start of `rest` claims; 0 if there is no blank.
[[nodiscard]] std::int64_t blank_size(std::string_view rest, bool is_dledger);

/// Whether the end-of-file blank at `blank` is followed in its segment by intact records of the
/// log's present history. A broker that cuts its log zeroes nothing, so records from before the cut
/// may follow a true blank. `next` is the segment after `segment`, which starts at `start`.
[[nodiscard]] bool hides_current_records(const io::Mapping& segment, LogOffset start,
                                         std::int64_t blank, const io::Mapping& next);

}  // namespace mqstore
