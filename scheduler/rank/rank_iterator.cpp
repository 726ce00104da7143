#include "scheduler/rank/rank_iterator.hpp"

#include <algorithm>
#include <utility>

#include "scheduler/explain/shortages.hpp"

namespace orch::scheduler {
namespace {

// So many nodes with room are compared at the least, where there are that many.
constexpr std::int64_t least_window = 256;
// Up to this size every node is looked at, so that the metrics tell of them all.
constexpr std::size_t small_cluster = 64;
constexpr std::size_t scores_kept = 5;

}  // namespace

bool RankIterator::BySum::operator()(const Candidate* left, const Candidate* right) const {
  return left->option.sum != right->option.sum ? left->option.sum > right->option.sum
                                               : left->order < right->order;
}

RankIterator::RankIterator(NodeScorer& scorer, std::int64_t wanted)
    : scorer_(scorer),
      ready_(ready_nodes_for(scorer.builder, scorer.job)),
      window_(scorer.has_preferences() ? ready_->positions.size() : std::max(least_window, wanted)),
      start_(scorer.builder.context.random.below(std::max<std::size_t>(ready_->positions.size(), 1))),
      metrics_(ready_->metrics) {
  const Cluster& cluster = scorer.builder.cluster;
  for (const Id id : scorer.builder.context.overdue_nodes) {
    is_overdue_.resize(cluster.node_list.size());
    if (const NodeEntry* node = cluster.find_node(id)) is_overdue_[node->position] = true;
  }
  if (scorer.has_preferences() && ready_->positions.size() > small_cluster)
    classes_ = NodeClasses::of(scorer, ready_->positions, start_);
  if (classes_) {
    shortlist();
  } else {
    widen();
  }
}

// The best node either has some of the job already, or is the best fit of its class.
void RankIterator::shortlist() {
  for (const auto& [group, counts] : scorer_.builder.alloc_counts()) {
    for (const auto& [node_id, count] : counts) {
      if (const NodeEntry* node = scorer_.builder.cluster.find_node(node_id)) score_node(*node, {});
    }
  }
  for (std::size_t node_class = 0; node_class < classes_->size(); ++node_class)
    look_further(node_class, (scores_kept - 1) / classes_->size() + 1);
}

// Until it has found so many more that have an option.
void RankIterator::look_further(std::size_t node_class, std::size_t wanted) {
  while (wanted > 0) {
    const std::optional<std::uint32_t> position = classes_->take(node_class);
    if (!position) return;
    ++looked_at_;
    const bool is_new = !candidates_.contains(&node_at(*position));
    if (look_at(*position) && is_new) --wanted;
  }
}

// For a node that may no longer be as good as its fit.
void RankIterator::find_runner_up(const NodeEntry& node) {
  if (const auto node_class = classes_ ? classes_->class_of(node) : std::nullopt)
    look_further(*node_class, 1);
}

void RankIterator::rescore(const NodeEntry& node) {
  score_node(node, {});
  find_runner_up(node);
}

bool RankIterator::widen() {
  const std::vector<std::uint32_t>& nodes = ready_->positions;
  if (looked_at_ == nodes.size()) return false;
  if (classes_) {
    for (std::size_t node_class = 0; node_class < classes_->size(); ++node_class)
      look_further(node_class, nodes.size());
    return true;
  }
  for (std::size_t found = 0; found < window_ && looked_at_ < nodes.size(); ++looked_at_) {
    if (look_at(nodes[(start_ + looked_at_) % nodes.size()])) ++found;
  }
  return true;
}

bool RankIterator::widen_to_overdue() {
  if (is_overdue_.empty() || std::exchange(takes_overdue_, true)) return false;
  for (const std::uint32_t position : ready_->positions) {
    if (is_overdue(position)) look_at(position);
  }
  return true;
}

// A busy cluster is mostly full nodes, and this costs a hundredth of a look.
bool RankIterator::is_plainly_full(std::uint32_t position) const {
  const NodeRoom& room = scorer_.builder.cluster.rooms[position];
  return ready_->positions.size() > small_cluster && !scorer_.ask.may_fit(room.capacity, room.held);
}

bool RankIterator::look_at(std::uint32_t position) {
  if (is_plainly_full(position) || is_put_off(position)) return false;
  if (!scorer_.verdicts.on(position).rejection.empty() || !score_node(node_at(position), {})) {
    count_without_option(position);
    return false;
  }
  ++metrics_.edit().nodes_evaluated;
  return true;
}

void RankIterator::count_without_option(std::uint32_t position) {
  PlacementMetrics& metrics = metrics_.edit();
  ++metrics.nodes_evaluated;
  const Verdict& verdict = scorer_.verdicts.on(position);
  if (!verdict.rejection.empty()) return count_filtered(metrics, verdict.node_class, verdict.rejection);
  const NodeEntry& node_entry = node_at(position);
  const Node& node = *node_entry.node;
  if (scorer_.properties.host_is_taken(node)) {
    count_filtered(metrics, node.node_class, "distinct_hosts");
  } else if (const std::optional<Obstacle> taken = scorer_.volumes.obstacle(node_entry)) {
    count_filtered(metrics, node.node_class, taken->label);
  } else {
    const std::vector<Shortage> shortages = scorer_.ask.shortages(node, scorer_.usage_for(node_entry, {}));
    count_exhausted(metrics, node.node_class,
                    shortages.empty() ? std::string(held_label) : label_of(shortages.front()));
  }
}

bool RankIterator::widen_by_preemption() {
  if (!preempting_ && may_preempt(scorer_.builder.cluster.config(), scorer_.job)) {
    preempting_ = true;
    with_victims_ = nodes_with_victims(scorer_.builder, scorer_.job, ready_->positions, start_);
    std::ranges::reverse(with_victims_);
  } else if (with_victims_.empty()) {
    return false;
  }
  for (std::size_t found = 0; found < window_ && !with_victims_.empty(); with_victims_.pop_back()) {
    const std::uint32_t position = with_victims_.back();
    // The metrics tell why it came to preemption.
    if (is_plainly_full(position)) count_without_option(position);
    if (score_node(node_at(position), {})) ++found;
  }
  return true;
}

// Null for a node that could never do.
RankIterator::Candidate* RankIterator::candidate_for(const NodeEntry& node_entry) {
  if (const auto found = candidates_.find(&node_entry); found != candidates_.end()) return &found->second;
  if (!scorer_.verdicts.on(node_entry.position).rejection.empty()) return nullptr;
  Candidate candidate{scorer_.properties.position_of(*node_entry.node), candidates_.size()};
  return &candidates_.emplace(&node_entry, std::move(candidate)).first->second;
}

// Returns whether the node has an option.
bool RankIterator::score_node(const NodeEntry& node, const PlacementHints& hints) {
  return examining(node, [&] {
    Candidate* candidate = candidate_for(node);
    if (candidate == nullptr) return false;
    if (candidate->bucket != nullptr) std::exchange(candidate->bucket, nullptr)->erase(candidate);
    // A sticky disk is not left behind for a late heartbeat.
    if (is_put_off(node.position) && !(is_sticky(hints) && hints.previous->node_id == node.node->id))
      return false;
    std::optional<NodeOption> option = scorer_.option(node, hints, preempting_);
    if (!option) return false;
    candidate->option = std::move(*option);
    candidate->bucket = &buckets_[{candidate->position, candidate->option.terms,
                                   !candidate->option.victims.empty(), is_overdue(node.position)}];
    candidate->bucket->insert(candidate);
    return true;
  });
}

std::vector<const NodeEntry*> RankIterator::nodes_special_to(const PlacementHints& hints) const {
  std::vector<const NodeEntry*> nodes;
  if (hints.previous == nullptr) return nodes;
  std::vector<Id> ids = hints.penalized_nodes();
  ids.push_back(hints.previous->node_id);
  for (Id id : ids) {
    if (const NodeEntry* node = scorer_.builder.cluster.find_node(id)) nodes.push_back(node);
  }
  return nodes;
}

// The best few, in order, and all of one tier.
std::vector<RankIterator::Ranked> RankIterator::top_ranked(const PlacementHints& hints) const {
  const auto ahead = [](const Ranked& left, const Ranked& right) {
    return left.rank.beats(right.rank) ||
           (!right.rank.beats(left.rank) && left.candidate->order < right.candidate->order);
  };
  std::vector<Ranked> best;
  best.reserve(scores_kept + 1);
  for (const auto& [key, bucket] : buckets_) {
    if (bucket.empty() || !scorer_.properties.within_limits(key.position)) continue;
    Rank shared = scorer_.rank_at(key.position, hints);
    shared.is_overdue = key.is_overdue;
    for (const Candidate* candidate : bucket) {
      const Ranked ranked{candidate, NodeScorer::complete(shared, candidate->option)};
      if (best.size() == scores_kept && !ahead(ranked, best.back())) break;
      best.insert(std::ranges::upper_bound(best, ranked, ahead), ranked);
      if (best.size() > scores_kept) best.pop_back();
    }
  }
  while (!best.empty() && best.back().rank.tier() != best.front().rank.tier()) best.pop_back();
  return best;
}

// Empty if it has no option.
std::vector<RankIterator::Ranked> RankIterator::rank_alone(const NodeEntry* node,
                                                           const PlacementHints& hints) const {
  const auto found = candidates_.find(node);
  if (found == candidates_.end()) return {};
  const Candidate& alone = found->second;
  if (alone.bucket == nullptr || !scorer_.properties.within_limits(alone.position)) return {};
  return {{&alone, NodeScorer::complete(scorer_.rank_at(alone.position, hints), alone.option)}};
}

bool RankIterator::is_sticky(const PlacementHints& hints) const {
  const EphemeralDisk& disk = *scorer_.group.ephemeral_disk;
  return hints.previous != nullptr && (disk.sticky || disk.migrate);
}

// The predecessor's node, if the group's disk should stay there and it has room.
std::vector<RankIterator::Ranked> RankIterator::sticky_node(const PlacementHints& hints) const {
  if (!is_sticky(hints)) return {};
  std::vector<Ranked> sticky = rank_alone(scorer_.builder.cluster.find_node(hints.previous->node_id), hints);
  if (!sticky.empty() && sticky.front().rank.evicts) return {};
  return sticky;
}

// The nodes that it passes over have no option until they are scored again.
std::vector<RankIterator::Ranked> RankIterator::best_within_quota(
    const PlacementHints& hints, const NodeEntry* only, std::vector<const NodeEntry*>& passed_over) {
  while (true) {
    std::vector<Ranked> ranked = only != nullptr ? rank_alone(only, hints) : sticky_node(hints);
    if (ranked.empty() && only == nullptr) ranked = top_ranked(hints);
    if (ranked.empty() || scorer_.within_quota(ranked.front().candidate->option, hints)) return ranked;
    Candidate& over = candidates_.at(passed_over.emplace_back(ranked.front().candidate->option.node));
    std::exchange(over.bucket, nullptr)->erase(&over);
  }
}

std::optional<Selection> RankIterator::best(const PlacementHints& hints, const NodeEntry* only) {
  if (scorer_.is_over_quota_anywhere()) return std::nullopt;
  const std::vector<const NodeEntry*> special = only != nullptr ? std::vector{only} : nodes_special_to(hints);
  std::vector<const NodeEntry*> passed_over;
  std::vector<Ranked> ranked;
  for (const NodeEntry* node : special) find_runner_up(*node);
  do {
    for (const NodeEntry* node : special) score_node(*node, hints);
    ranked = best_within_quota(hints, only, passed_over);
  } while (ranked.empty() && (widen() || widen_to_overdue() || widen_by_preemption()));

  std::optional<Selection> selection;
  if (!ranked.empty()) {
    selection = {ranked.front().candidate->option.node, ranked.front().candidate->option.victims};
    selection->is_overdue = is_overdue(selection->node->position);
    selection->scores.reserve(ranked.size());
    for (const auto& [candidate, rank] : ranked) {
      NodeScore& score = selection->scores.emplace_back(candidate->option.score);
      score.spread = static_cast<float>(rank.spread);
      score.final_score = static_cast<float>(rank.final_score);
    }
  }
  for (const NodeEntry* node : special) score_node(*node, {});
  for (const NodeEntry* node : passed_over) rescore(*node);
  return selection;
}

}  // namespace orch::scheduler
