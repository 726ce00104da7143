#include "cmd/server/files/stage_outputs.hpp"

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "cmd/server/operations/jobs.hpp"
#include "lib/base/error.hpp"
#include "lib/model/job/files.hpp"

namespace orch::server {
namespace {

std::string outputs_prefix(const JobKey& key) { return document_key(key) + '\0'; }

std::string output_key(const JobKey& key, std::string_view group, std::int64_t index) {
  return fmt::format("{}{}\n{}", outputs_prefix(key), group, index);
}

}  // namespace

void record_outputs(Turn& turn, const Allocation& alloc) {
  if (!alloc.succeeded() || alloc.group().outputs.empty()) return;
  const JobPtr job = turn.state.job(alloc.job->key());
  if (!job || job->create_index != alloc.job->create_index) return;
  const std::string key = output_key(job->key(), alloc.group().name, alloc.index);
  const std::optional<StoredOutput> known = turn.state.get<StoredOutput>(key);
  // A node that was out of touch may report an earlier try after a later one.
  if (known && known->create_index > alloc.create_index) return;
  const Box<AllocFiles> files = alloc.report.get(&AllocReport::files);
  // An earlier run's must not stand in for it.
  if (!files || files->outputs.empty()) return turn.state.erase_document(StoredOutput::collection, key);
  turn.state.save(
      key, StoredOutput{{alloc.group().name, alloc.index, alloc.id, alloc.create_index, files->outputs}});
}

std::vector<files::StageOutput> outputs_for(const State& state, const Allocation& alloc) {
  const Job& job = *alloc.job;
  const std::set<std::string> earlier = groups_before(job, alloc.group().name);
  std::vector<files::StageOutput> outputs;
  for (const TaskGroup& group : job.groups) {
    if (group.outputs.empty() || !earlier.contains(group.name)) continue;
    for (std::int64_t index = 0; index < group.count; ++index) {
      std::optional<StoredOutput> output = state.get<StoredOutput>(output_key(job.key(), group.name, index));
      if (!output) {
        fail(Fault::not_found, "the outputs of {}[{}] are not on record; run the whole job again",
             printable(group.name), index);
      }
      outputs.push_back(std::move(*output));
    }
  }
  return outputs;
}

void forget_outputs(Turn& turn, const JobKey& key) {
  Strings keys;
  for (const Document* document : turn.state.documents(StoredOutput::collection, outputs_prefix(key)))
    keys.push_back(document->key);
  for (const std::string& each : keys) turn.state.erase_document(StoredOutput::collection, each);
}

}  // namespace orch::server
