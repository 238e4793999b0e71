#include "libstore/verify/source_warnings.hpp"

#include <fmt/core.h>

#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kMostWarningsOfKind = 5;

}  // namespace

Severity severity_of_warning(std::string_view message) {
  const bool is_note = message == kSourceHasExpiredSegments || message == kSourceHasNothingMore ||
                       message == kSourceHasNothingInCommon;
  return is_note ? Severity::note : Severity::warning;
}

void SourceWarnings::add(const HealSource& source, const char* code, std::optional<LogOffset> at,
                         std::string message, std::string fix) {
  Kind& kind = kinds_[{source.path(), code}];
  if (!kind.places.insert(at.value_or(LogOffset{-1})).second) return;
  if (std::ssize(kind.places) > kMostWarningsOfKind) return;
  const Severity severity = severity_of_warning(message);
  kind.findings.push_back({severity, code, source.path(),
                           at ? std::optional(at->value) : std::nullopt, std::move(message),
                           std::move(fix)});
}

void SourceWarnings::forget(std::string_view code) {
  std::erase_if(kinds_, [&](const auto& one) { return one.first.second == code; });
}

void SourceWarnings::forget(std::string_view code, LogOffset at) {
  for (auto& [key, kind] : kinds_) {
    if (key.second != code || kind.places.erase(at) == 0) continue;
    std::erase_if(kind.findings, [at](const Finding& one) { return one.offset == at.value; });
  }
}

bool SourceWarnings::names(const HealSource& source) const {
  const auto found = kinds_.lower_bound({source.path(), ""});
  return found != kinds_.end() && found->first.first == source.path();
}

std::vector<Finding> SourceWarnings::all() const {
  std::vector<Finding> findings;
  for (const auto& [key, kind] : kinds_) {
    findings.insert(findings.end(), kind.findings.begin(), kind.findings.end());
    if (const std::int64_t more = std::ssize(kind.places) - kMostWarningsOfKind;
        more > 0 && !kind.findings.empty()) {
      findings.back().message += fmt::format("; likewise in {}", quantity(more, "more place"));
    }
  }
  return findings;
}

}  // namespace mqstore
