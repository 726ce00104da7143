#pragma once

// Under `ulimit -v` the heap and the threads' stacks compete for addresses. Without that limit, these do
// nothing.
namespace orch {

// Each of malloc's arenas would reserve 64 MB. Call it before any thread starts.
void limit_arenas();

// A thread that cannot be started fails one thing, but memory is asked for everywhere. So the heap takes a
// quarter of the addresses before any stack does, and keeps them. Pages that it never touches cost nothing.
void reserve_heap();

}  // namespace orch
