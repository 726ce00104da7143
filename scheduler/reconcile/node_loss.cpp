#include "scheduler/reconcile/node_loss.hpp"

namespace orch::scheduler {
namespace {

void lose(PlanBuilder& builder, const Allocation& alloc) {
  builder.stop(alloc, because::lost);
  Allocation& lost = builder.edit(alloc);
  lost.client = ClientStatus::lost;
  if (lost.disconnected_at == Time{}) lost.disconnected_at = builder.context.now;
}

void cut_off(PlanBuilder& builder, const Allocation& alloc, const Node& node) {
  const DisconnectStrategy* strategy = alloc.group().disconnect.get();
  if (strategy == nullptr || !node.id || alloc.desired != DesiredStatus::run || alloc.transition.reschedule ||
      !is_wanted(builder.entry, alloc)) {
    return lose(builder, alloc);
  }
  const Time since = alloc.disconnected_at != Time{} ? alloc.disconnected_at : builder.context.now;
  // One that must not be replaced is waited for without end.
  if (strategy->replace) {
    const Time expiry = later(since, strategy->lost_after);
    if (node.status == NodeStatus::down || alloc.client == ClientStatus::pending ||
        expiry <= builder.context.now) {
      return lose(builder, alloc);
    }
  }
  if (alloc.client == ClientStatus::unknown) return;
  Allocation& unknown = builder.edit(alloc);
  unknown.client = ClientStatus::unknown;
  unknown.disconnected_at = since;
  ++builder.updates(alloc.group()).disconnect;
}

void take_in_node_status(PlanBuilder& builder, const Allocation& alloc) {
  if (alloc.client_terminal()) return;
  const Node& node = node_of(builder, alloc);
  if (node.status == NodeStatus::down || node.status == NodeStatus::disconnected)
    return cut_off(builder, alloc, node);
  if (alloc.client != ClientStatus::unknown) return;
  builder.edit(alloc).client = alloc.report.get(&AllocReport::status);
}

}  // namespace

const Allocation& follow_node(PlanBuilder& builder, const Allocation& alloc) {
  take_in_node_status(builder, alloc);
  return builder.current(alloc);
}

void await_disconnected(PlanBuilder& builder) {
  for (const AllocPtr& stored : builder.entry.open_allocs()) {
    const DisconnectStrategy* strategy = stored->group().disconnect.get();
    if (strategy == nullptr || !strategy->replace) continue;
    const Allocation& alloc = builder.current(*stored);
    if (alloc.client == ClientStatus::unknown)
      builder.wake_at(later(alloc.disconnected_at, strategy->lost_after), Trigger::max_disconnect_timeout);
  }
}

bool may_still_run(PlanBuilder& builder, const Allocation& alloc) {
  if (alloc.client != ClientStatus::lost || !alloc.group().disconnect) return false;
  const Time stops_at = later(alloc.disconnected_at, alloc.group().disconnect->stop_on_client_after);
  if (stops_at <= builder.context.now) return false;
  builder.wake_at(stops_at, Trigger::max_disconnect_timeout);
  return true;
}

bool is_wanted(const JobEntry& entry, const Allocation& alloc) {
  const Job* job = entry.job.get();
  if (job == nullptr || job->stop || job->is_parent()) return false;
  return alloc.job.get() == job ||
         (alloc.job->create_index == job->create_index && job->find_group(alloc.group().name) != nullptr);
}

const Node& node_of(const PlanBuilder& builder, const Allocation& alloc) {
  static const Node purged{.status = NodeStatus::down};
  const NodeEntry* entry = builder.cluster.find_node(alloc.node_id);
  return entry != nullptr ? *entry->node : purged;
}

bool is_overdue(const Node& node, Time now) {
  if (!node.drain) return false;
  return node.drain->deadline < 0s || (node.drain->deadline > 0s && node.drain->force_deadline <= now);
}

}  // namespace orch::scheduler
