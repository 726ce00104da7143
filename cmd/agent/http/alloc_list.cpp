#include "cmd/agent/http/alloc_list.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "cmd/agent/auth/caller.hpp"
#include "cmd/agent/http/listing.hpp"
#include "cmd/server/server.hpp"

namespace orch::agent {
namespace {

// Each slice waits until it is durable, so later ones are large.
constexpr std::size_t allocs_in_later_slices = 8000;

bool tests_wording(const Filter& filter) {
  return std::ranges::any_of(filter.selectors(), [](const Strings& path) {
    return path.front() == "Name" || path.front() == "ClientDescription";
  });
}

// Walks the allocations that a request lists, among those that were there when it came. It outlives the call.
class AllocWalk {
 public:
  explicit AllocWalk(Call& call, const Page& page)
      : ns_(call.ns()),
        capability_(call.route.need.capability),
        is_reversed_(page.is_reversed()),
        start_(CreationOrder::start_of(page)),
        filter_(page.filter()) {
    const ListSource source = ListSource::of(RecordKind::alloc);
    call.read(source.topics, source.changed_at, [&](const State& state) {
      newest_ = state.index();
      next_ = start_ ? start_->create_index : is_reversed_ ? newest_ : 0;
      take_slice(state, server::entries_a_slice);
      return false;
    });
    server_ = call.shared_server();
    caller_ = call.caller;
    shape_.emplace(call);
    sift();
  }

  const AllocShape& shape() const { return *shape_; }

  // Null at the end.
  AllocPtr next() {
    for (;;) {
      while (slice_.empty() && next_) read_on();
      if (slice_.empty()) return nullptr;
      AllocPtr alloc = std::move(slice_.back());
      slice_.pop_back();
      if (!filter_ || has_shallow_filter() || filter_->matches_record(shape()(*alloc))) return alloc;
    }
  }

 private:
  void read_on() {
    const std::shared_ptr<server::Server> server = server_.lock();
    if (!server) fail(Fault::unavailable, "the server has lost the lead; ask again");
    const Index from = *next_;
    server->read([&](const State& state) {
      if (state.restored_at() > newest_)
        fail(Fault::unavailable, "the state has been loaded again; ask again");
      next_ = from;
      take_slice(state, allocs_in_later_slices);
      return state.index();
    });
    sift();
  }

  void take_slice(const State& state, std::size_t enough) {
    slice_.clear();
    const auto take = [&](auto batch, const auto& end) {
      for (next_.reset(); batch != end && (is_reversed_ || batch->first <= newest_); ++batch) {
        if (slice_.size() >= enough) return void(next_ = batch->first);
        slice_.insert(slice_.end(), batch->second.begin(), batch->second.end());
      }
    };
    const auto& batches = state.allocs_by_creation();
    if (is_reversed_) return take(std::reverse_iterator(batches.upper_bound(*next_)), batches.rend());
    take(batches.lower_bound(*next_), batches.end());
  }

  // Leaves those that may be listed, with the next one last.
  void sift() {
    const auto is_ahead = [this](CreationOrder one, CreationOrder other) {
      return is_reversed_ ? other < one : one < other;
    };
    const auto outline_of = filter_ && tests_wording(*filter_) ? api::worded_outline_of : api::outline_of;
    std::erase_if(slice_, [&](const AllocPtr& alloc) {
      return (start_ && is_ahead(CreationOrder::of(alloc), *start_)) || !lists(alloc->job->ns) ||
             (has_shallow_filter() && !filter_->matches_record(outline_of(*alloc)));
    });
    std::ranges::sort(slice_, is_ahead, CreationOrder::of<Allocation>);
    std::ranges::reverse(slice_);
  }

  bool lists(const std::string& ns) {
    const auto [known, is_new] = listed_namespaces_.try_emplace(ns);
    if (is_new) known->second = (ns_ == "*" || ns_ == ns) && caller_->may(capability_, ns);
    return known->second;
  }

  // That costs less than the sorting which it saves. Any other is put off until its verdict is needed.
  bool has_shallow_filter() const { return filter_ && filter_->is_shallow(api::AllocStub::table()); }

  const std::string ns_;
  const std::string_view capability_;
  const bool is_reversed_;
  const std::optional<CreationOrder> start_;
  const std::optional<Filter> filter_;
  // A slow reader must not keep a former leader's state in memory.
  std::weak_ptr<server::Server> server_;
  std::shared_ptr<const Caller> caller_;
  std::optional<AllocShape> shape_;
  NameMap<bool> listed_namespaces_;
  Index newest_ = 0;
  // The `create_index` at which the next slice starts, if there is one.
  std::optional<Index> next_;
  std::vector<AllocPtr> slice_;
};

}  // namespace

http::Response reply_all_allocs(Call& call) {
  const Page page(call);
  const auto walk = std::make_shared<AllocWalk>(call, page);
  if (!page.is_paged()) {
    return reply_list(call, [walk](JsonWriter& out) {
      const AllocPtr alloc = walk->next();
      if (alloc) write_json(out, walk->shape()(*alloc));
      return alloc != nullptr;
    });
  }
  std::vector<AllocPtr> allocs;
  for (AllocPtr alloc; allocs.size() < page.matches_needed() && (alloc = walk->next());)
    allocs.push_back(std::move(alloc));
  return reply_allocs(call, std::move(allocs));
}

}  // namespace orch::agent
