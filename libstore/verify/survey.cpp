#include "libstore/verify/survey.hpp"

namespace mqstore {

Reconciliation::Options IndexSurvey::following(Reconciliation::Options options, bool audits) {
  options.on_pass = [this, audits, options](const Reconciliation& pass) {
    const bool is_written =
        options.has_other_dispatcher || (pass.is_live && !options.holds_dispatch_lock);
    index_facts = {!audits      ? "a start reads only its headers"
                   : is_written ? "it is being written"
                   : !index.geometry()
                       ? "the size of its files does not tell how many slots they have"
                       : ""};
    commit_point_ = pass.store.settings().index_enabled ? pass.commit_point : LogOffset{};
    if (index_facts.unchecked.empty()) audit_.emplace(index);
    if (options.on_pass) options.on_pass(pass);
  };
  options.on_batch.emplace_back([this](const DispatchBatch& batch) {
    if (audit_) audit_keys(batch, *audit_);
  });
  return options;
}

void IndexSurvey::audit_keys(const DispatchBatch& batch, IndexAudit& audit) {
  for (const auto& request : batch.index_requests()) {
    const auto keys =
        batch.hashes_of(request).first(request.hash_count - (request.ends_with_tag ? 1 : 0));
    if (keys.empty()) continue;
    const IndexAudit::Coverage coverage = audit.check(request.record, keys);
    if (request.record >= commit_point_) continue;
    index_facts.keys += request.hash_count;
    if (coverage.keys_present == keys.size()) continue;
    index_facts.keys_lacking +=
        static_cast<std::int64_t>(request.hash_count - coverage.keys_present);
    if (index_facts.records_lacking_keys++ > 0) continue;
    index_facts.first_lacking = request.record;
    index_facts.keys_of_first_lacking = coverage.keys_present;
    index_facts.lacks_only_at_end = coverage.index_ended;
  }
}

void IndexSurvey::finish_audit(LogOffset log_end) {
  if (!audit_) return;
  audit_->finish(log_end);
  index_facts.flaw = audit_->flaw();
  index_facts.repeated_entries = audit_->repeated_entries();
  audit_.reset();
}

Survey::Survey(const Store& surveyed, const Options& options, bool audits_index)
    : IndexSurvey(surveyed),
      Reconciliation(surveyed, following(options, audits_index)),
      has_abort(has_abort_marker(store)),
      checkpoint(read_checkpoint(store)),
      segment_bytes(right_segment_bytes(log, facts)),
      file_faults(check_file_sets(*this)),
      queue_database(*this, options) {
  finish_audit(facts.end);
  if (!is_live && options.overlay == nullptr) placement = find_placement(*this, segment_bytes);
  // A running broker has its tables in memory, and rewrites these files every few seconds.
  if (!is_live) config = audit_config(store, topics, queues);
}

std::unique_ptr<Survey> survey_after_placing(const Store& store, Survey::Options options,
                                             bool audits_index) {
  auto found = std::make_unique<Survey>(store, options, audits_index);
  if (found->placement.moves.empty()) return found;
  options.overlay = &found->placement.segments;
  auto placed = std::make_unique<Survey>(store, options, audits_index);
  placed->before_placing = std::move(found);
  return placed;
}

Path Survey::file_at(LogOffset at) const {
  const Segment* next = log.segment_at_or_after(at);
  const LogOffset start = segment_start(at, segment_bytes);
  if (next != nullptr && next->start <= at) return next->path;
  const bool in_dledger = next != nullptr && next->is_dledger;
  return (in_dledger ? next->path.parent_path() : store.log_directories().front()) /
         io::FileChain::name_for(start.value);
}

}  // namespace mqstore
