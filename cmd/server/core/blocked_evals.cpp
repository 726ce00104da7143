#include "cmd/server/core/blocked_evals.hpp"

#include <algorithm>
#include <exception>
#include <set>
#include <tuple>
#include <utility>

#include "scheduler/queue/holding.hpp"
#include "scheduler/queue/shape.hpp"
#include "scheduler/scheduler.hpp"

namespace orch::server {
namespace {

constexpr Duration longest_at_front = 15min;
// Of a line at a node. Making ready for a line costs as much as some hundred.
constexpr std::size_t looks_a_turn = 100'000;
constexpr std::size_t cost_of_line = 100;

// After a fault the answer is yes: the evaluation will meet the same, and is the place that contains and
// reports it.
template <typename Question>
bool true_or_faulty(const Question& question) {
  try {
    return question();
  } catch (const std::exception&) {
    return true;
  }
}

std::vector<const NodeEntry*> entries_of(const Cluster& cluster, const std::set<Id>& ids) {
  std::vector<const NodeEntry*> nodes;
  for (const Id id : ids) {
    if (const NodeEntry* node = cluster.find_node(id)) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

BlockedJobs::Cause BlockedJobs::Cause::of(const Evaluation& eval) {
  Cause cause{eval.quota_limit_reached};
  for (const auto& [group, failure] : eval.failed_groups) {
    cause.groups_over_quota += failure.quota_exhausted.empty() ? 0 : 1;
    cause.hopeless_groups += failure.hopeless ? 1 : 0;
  }
  return cause;
}

void BlockedJobs::block(const Cluster& cluster, const Job& job, const EvalPtr& blocked_eval) {
  unblock(job.key());
  spread_news(cluster);
  const LineKey key{job.ns, scheduler::shape_of(job, *blocked_eval)};
  if (!lines_.contains(key)) {
    scheduler::ConstraintFilter filter(*cluster.find_job(job.key()), *blocked_eval);
    const std::string digest = filter.digest();
    const auto [audience, is_new] = audiences_.try_emplace(digest, Audience{std::move(filter)});
    if (is_new) audience->second.filter.learn(cluster);
    audience->second.lines.insert(key);
    lines_[key].audience = audience;
  }
  waiting_[job.key()] = {key, blocked_eval};
  Line& line = lines_.at(key);
  // Those that wait for a quota compete for that, whatever nodes they want.
  const std::string& quota = blocked_eval->quota_limit_reached;
  if (line.jobs.empty() || quota != line.cause.quota) {
    withdraw_contender(key, line);
    line.scope = quota.empty() ? scheduler::scope_of(job, *blocked_eval) : "quota " + quota;
  }
  line.jobs.set(job.key(), scheduler::place_of(cluster, job));
  line.cause = Cause::of(*blocked_eval);
  line.has_gang = job.gang || std::ranges::any_of(job.groups, &TaskGroup::gang);
  // One further back may have been kept out by a hold that does not bind the first.
  if (line.jobs.first() == job.key()) {
    line.read = line.audience->second.news.size();
    line.is_woken = false;
    line.may_hold = true;
    behind_.erase(key);
  }
  refile(key, line);
}

void BlockedJobs::unblock(const JobKey& key) {
  const auto waiting = waiting_.extract(key);
  if (waiting.empty()) return;
  const auto line = lines_.find(waiting.mapped().line);
  // It may have declined a hold for reasons of its own, as when it had been stopped.
  if (line->second.jobs.first() == key) line->second.may_hold = true;
  line->second.jobs.erase(key);
  refile(line->first, line->second);
  if (!line->second.jobs.empty()) return;
  const auto audience = line->second.audience;
  audience->second.lines.erase(line->first);
  lines_.erase(line);
  if (!audience->second.lines.empty()) return;
  with_news_.erase(audience->first);
  audiences_.erase(audience);
}

void BlockedJobs::move(const JobKey& key, const scheduler::Place& place) {
  const auto waiting = waiting_.find(key);
  if (waiting == waiting_.end()) return;
  Line& line = lines_.at(waiting->second.line);
  line.jobs.set(key, place);
  refile(waiting->second.line, line);
}

// Brings the queues of lines in step with the line's first job.
void BlockedJobs::refile(const LineKey& key, Line& line) {
  if (line.jobs.empty()) {
    behind_.erase(key);
  } else if (Cause::of(*waiting_.at(line.jobs.first()).eval) != line.cause) {
    // Its evaluation decides what news matters, and is out of date.
    wake(key, line);
  } else if (behind_.contains(key)) {
    behind_.set(key, line.jobs.first_rank());
  }
  if (line.may_hold && !line.jobs.empty()) return contenders_[line.scope].set(key, line.jobs.first_rank());
  withdraw_contender(key, line);
}

void BlockedJobs::withdraw_contender(const LineKey& key, const Line& line) {
  FairQueue<LineKey>& contenders = contenders_[line.scope];
  contenders.erase(key);
  if (contenders.empty()) contenders_.erase(line.scope);
}

void BlockedJobs::wake(const LineKey& key, Line& line) {
  line.is_woken = true;
  behind_.set(key, line.jobs.first_rank());
}

void BlockedJobs::note_room(Id node_id) {
  if (!waiting_.empty()) fresh_news_.insert(node_id);
}

void BlockedJobs::note_quota_room(const std::string& quota) {
  for (auto& [key, line] : lines_) {
    if (line.cause.quota == quota) wake(key, line);
  }
}

void BlockedJobs::note_prospects(const Cluster& cluster, const std::set<Id>& node_ids) {
  const std::vector<const NodeEntry*> changed = entries_of(cluster, node_ids);
  if (changed.empty()) return;
  for (const auto& [digest, audience] : audiences_) {
    const std::vector<const NodeEntry*> nodes = audience.filter.admitted(changed);
    if (nodes.empty()) continue;
    for (const LineKey& key : audience.lines) {
      Line& line = lines_.at(key);
      // It may now have nodes enough.
      if (line.has_gang && line.cause.hopeless_groups > 0) wake(key, line);
      if (line.may_hold && line.cause.quota.empty()) continue;
      const JobEntry* entry = cluster.find_job(line.jobs.first());
      if (entry == nullptr || !entry->job) continue;
      const Evaluation& eval = *waiting_.at(entry->key).eval;
      if (!true_or_faulty([&] { return scheduler::could_make_room(cluster, *entry->job, eval, nodes); }))
        continue;
      // Its cores or devices may count for less, or the quota itself may have changed.
      if (!line.cause.quota.empty()) wake(key, line);
      line.may_hold = true;
      refile(key, line);
    }
  }
}

void BlockedJobs::spread_news(const Cluster& cluster) {
  const std::vector<const NodeEntry*> changed = entries_of(cluster, std::exchange(fresh_news_, {}));
  if (changed.empty()) return;
  for (auto& [digest, audience] : audiences_) {
    const std::vector<const NodeEntry*> nodes = audience.filter.admitted(changed);
    if (nodes.empty()) continue;
    for (const NodeEntry* node : nodes) audience.news.push_back(node->node->id);
    with_news_.insert(digest);
    for (const LineKey& key : audience.lines) behind_.advance(key, lines_.at(key).jobs.first_rank());
  }
}

std::optional<JobKey> BlockedJobs::next_to_try(const Cluster& cluster, Time now) {
  spread_news(cluster);
  const scheduler::QueueOrder order(cluster, now);
  for (std::size_t looks = 0; !behind_.empty();) {
    const LineKey key = behind_.first(order);
    Line& line = lines_.at(key);
    // Trying a job in vain ends the turn, and unlike giving no answer it lets no newcomer get ahead.
    if (looks > looks_a_turn) line.is_woken = true;
    looks += cost_of_line + line.audience->second.news.size() - line.read;
    if (line.is_woken || true_or_faulty([&] { return could_help(cluster, line, now); }))
      return line.jobs.first();
    behind_.erase(key);
  }
  for (const std::string& digest : std::exchange(with_news_, {})) {
    Audience& audience = audiences_.at(digest);
    audience.news.clear();
    for (const LineKey& key : audience.lines) lines_.at(key).read = 0;
  }
  return std::nullopt;
}

bool BlockedJobs::could_help(const Cluster& cluster, Line& line, Time now) const {
  const JobEntry* entry = cluster.find_job(line.jobs.first());
  if (entry == nullptr || !entry->job) return true;
  const scheduler::NodeTest helps =
      scheduler::could_unblock(cluster, *entry, waiting_.at(entry->key).eval->failed_groups, now);
  for (const std::vector<Id>& news = line.audience->second.news; line.read < news.size(); ++line.read) {
    const NodeEntry* node = cluster.find_node(news[line.read]);
    if (node != nullptr && helps(*node)) return true;
  }
  return false;
}

// A namespace's small jobs can keep it over its share for ever, and so keep its own large one from being
// first.
std::optional<BlockedJobs::LineKey> BlockedJobs::overdue_line(const std::string& scope,
                                                              const scheduler::Place& first, Time now) {
  std::optional<LineKey> overdue;
  Time earliest = now - longest_at_front;
  NameMap<Front> known = std::exchange(fronts_[scope], {});
  for (const LineKey& key : contenders_.at(scope).fronts()) {
    const Line& line = lines_.at(key);
    // Its evaluation is replaced whenever some of it is placed.
    const EvalPtr& eval = waiting_.at(line.jobs.first()).eval;
    const Front& front = fronts_[scope][key.ns] =
        known[key.ns].eval == eval ? known[key.ns] : Front{eval, now};
    if (front.since > earliest || line.jobs.first_rank().negated_priority != first.negated_priority) continue;
    earliest = front.since;
    overdue = key;
  }
  return first.is_firm() ? std::nullopt : overdue;
}

void BlockedJobs::offer_holds(const Cluster& cluster, Time now, std::size_t most,
                              const TakesHold& takes_hold) {
  const scheduler::QueueOrder order(cluster, now);
  std::set<std::tuple<scheduler::QueueOrder::Key, LineKey, bool>> offers;
  const auto add_offer = [&](const std::string& scope) {
    const LineKey first = contenders_.at(scope).first(order);
    const scheduler::Place place = lines_.at(first).jobs.first_rank();
    const std::optional<LineKey> overdue = overdue_line(scope, place, now);
    offers.emplace(order.key(first.ns, place), overdue.value_or(first), overdue.has_value());
  };
  std::erase_if(fronts_, [&](const auto& scope) { return !contenders_.contains(scope.first); });
  for (const auto& [scope, contenders] : contenders_) add_offer(scope);

  for (std::size_t taken = 0; taken < most && !offers.empty();) {
    const auto [rank, key, is_overdue] = offers.extract(offers.begin()).value();
    Line& line = lines_.at(key);
    const JobEntry* entry = cluster.find_job(line.jobs.first());
    spread_news(cluster);
    const bool has_news = line.is_woken || line.read < line.audience->second.news.size();
    if (entry != nullptr && takes_hold(*entry, {*waiting_.at(entry->key).eval, has_news, is_overdue})) {
      taken += line.cause.quota.empty() ? 1 : 0;
      continue;
    }
    line.may_hold = false;
    refile(key, line);
    if (contenders_.contains(line.scope)) add_offer(line.scope);
  }
}

}  // namespace orch::server
