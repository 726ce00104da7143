#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "scheduler/feasible/ready_nodes.hpp"
#include "scheduler/rank/node_classes.hpp"
#include "scheduler/rank/node_scorer.hpp"

// The ranked iterator, which yields feasible nodes from the best score down.
namespace orch::scheduler {

struct Selection {
  const NodeEntry* node;
  Victims victims;
  // The best five, this one first.
  std::vector<NodeScore> scores;
  // The node is about to be marked down.
  bool is_overdue = false;
};

// Finds the best node for one allocation after another. It scores each node once, and again only when
// that node changes. Offers that share a position and a number of terms keep their order whatever the
// spread does, so they are kept sorted in one bucket, and only the fronts of the buckets are compared.
// For a group with spreads or affinities it finds the best of all nodes; for any other, the best of a sample.
class RankIterator {
 public:
  // `wanted` is how many allocations are to be placed, which sets how many nodes are looked at first.
  RankIterator(NodeScorer& scorer, std::int64_t wanted);

  // Nothing only if no node in the cluster will do. With `only`, no other node is considered.
  std::optional<Selection> best(const PlacementHints& hints, const NodeEntry* only = nullptr);
  // To be called when a node's usage or its property counts has changed.
  void rescore(const NodeEntry& node);
  // About the nodes that have been looked at.
  const Box<PlacementMetrics>& metrics() const { return metrics_; }

 private:
  struct Candidate;
  struct BySum {
    bool operator()(const Candidate* left, const Candidate* right) const;
  };
  using Bucket = std::pmr::set<const Candidate*, BySum>;
  struct BucketKey {
    PropertyCounts::Position position;
    int terms = 0;
    bool evicts = false;
    bool is_overdue = false;

    auto operator<=>(const BucketKey&) const = default;
  };

  struct Candidate {
    PropertyCounts::Position position;
    // Breaks ties.
    std::size_t order = 0;
    NodeOption option;
    Bucket* bucket = nullptr;
  };

  struct Ranked {
    const Candidate* candidate;
    Rank rank;
  };

  const NodeEntry& node_at(std::uint32_t position) const {
    return *scorer_.builder.cluster.node_list[position];
  }
  void shortlist();
  void look_further(std::size_t node_class, std::size_t wanted);
  void find_runner_up(const NodeEntry& node);
  bool widen();
  bool widen_to_overdue();
  bool widen_by_preemption();
  bool is_overdue(std::uint32_t position) const { return !is_overdue_.empty() && is_overdue_[position]; }
  bool is_put_off(std::uint32_t position) const { return !takes_overdue_ && is_overdue(position); }
  bool is_plainly_full(std::uint32_t position) const;
  bool look_at(std::uint32_t position);
  void count_without_option(std::uint32_t position);
  Candidate* candidate_for(const NodeEntry& node);
  bool score_node(const NodeEntry& node, const PlacementHints& hints);
  std::vector<const NodeEntry*> nodes_special_to(const PlacementHints& hints) const;
  std::vector<Ranked> top_ranked(const PlacementHints& hints) const;
  std::vector<Ranked> rank_alone(const NodeEntry* node, const PlacementHints& hints) const;
  bool is_sticky(const PlacementHints& hints) const;
  std::vector<Ranked> sticky_node(const PlacementHints& hints) const;
  std::vector<Ranked> best_within_quota(const PlacementHints& hints, const NodeEntry* only,
                                        std::vector<const NodeEntry*>& passed_over);

  NodeScorer& scorer_;
  std::shared_ptr<const ReadyNodes> ready_;
  std::size_t window_;
  std::size_t start_;
  std::size_t looked_at_ = 0;
  // If set, it has the nodes that are yet to be looked at.
  std::optional<NodeClasses> classes_;
  // By position. Empty if no node is.
  std::vector<bool> is_overdue_;
  bool takes_overdue_ = false;
  bool preempting_ = false;
  // The nodes that are yet to be looked at for victims, the next one last.
  std::vector<std::uint32_t> with_victims_;
  Box<PlacementMetrics> metrics_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const NodeEntry*, Candidate> candidates_{&memory_};
  std::pmr::map<BucketKey, Bucket> buckets_{&memory_};
};

}  // namespace orch::scheduler
