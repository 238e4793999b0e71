#pragma once

#include "libstore/verify/survey.hpp"

namespace mqstore {

/// What a store takes from its sources.
struct Healing {
  struct Piece {
    LogSpan span;
    Path source;
    std::int64_t messages = 0;
  };
  struct Table {
    std::string name;  ///< In config/.
    Path source;
    std::string text;
  };

  std::vector<Piece> pieces;  ///< In log order.
  std::vector<Table> tables;
  std::vector<std::string> restore_topics;  ///< Those that were asked for, and the new ones.
  std::vector<Finding> warnings;            ///< Why a source, or a part of one, is not used.
  std::string refused_records;              ///< The new content of that file; empty if it stays.
};

/// Throws as survey_after_healing() would for a path that cannot be a source of this store.
void check_sources(const Store& store, std::span<const Path> sources);

/// Surveys the store as it will be once it has taken from `sources` what it has lost. `found` is
/// what survey_after_placing() gave for `store` and `options`. From now on, `store` reads the
/// tables that it takes as its own. Never writes.
[[nodiscard]] std::unique_ptr<Survey> survey_after_healing(Store& store, Survey::Options options,
                                                           std::unique_ptr<Survey> found,
                                                           std::span<const Path> sources);

}  // namespace mqstore
