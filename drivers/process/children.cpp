#include "drivers/process/children.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "drivers/cgroup/process_limit.hpp"
#include "drivers/isolation/isolation.hpp"
#include "drivers/isolation/landlock.hpp"
#include "drivers/process/channel.hpp"
#include "drivers/process/zygote.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/formats/json.hpp"
#include "lib/base/program.hpp"

namespace orch::drivers {
namespace {

// Moving a whole process between cgroups makes the kernel wait for an RCU grace period, which takes longer
// than all the rest of a start. Being born in one (v2) or moving one's only thread (v1) does not.
pid_t fork_into_cgroup(const Launch& launch, bool& joined) {
  if (launch.unified_cgroup && !launch.cgroups.empty()) {
    const Fd directory = open_file(launch.cgroups.front(), O_PATH);
    clone_args arguments{.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD};
    arguments.cgroup = directory.get();
    const auto pid = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
    joined = pid >= 0;
    if (joined) return pid;
  }
  return fork();
}

void join_cgroups(const Launch& launch) {
  for (const std::string& directory : launch.cgroups) {
    const std::string path = directory + (launch.unified_cgroup ? "/cgroup.procs" : "/tasks");
    write_all(open_file(path, O_WRONLY).get(), "0", path);
  }
}

// The child has this process's memory, and this process waits, until it execs or ends. That spares the kernel
// a copy of the page tables which it would throw away at once. `child` never returns.
[[gnu::noinline]] pid_t fork_sharing_memory(const std::function<void()>& child) {
  char** const own_variables = environ;
  // This process has one thread and no signal handler, so the child may do more than POSIX promises.
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t pid = vfork();
  if (pid == 0) child();
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  environ = own_variables;
  return pid;
}

enum class InCgroup { join, stay };

// `body` never returns. It tells of success by closing the descriptor that it is given, as exec does.
pid_t fork_child(const Launch& launch, InCgroup cgroup, const std::function<void(Fd&)>& body) {
  std::pair<Fd, Fd> ends = socket_pair();
  Fd& ours = ends.first;
  Fd& theirs = ends.second;
  bool joined = cgroup == InCgroup::stay;
  const auto child = [&] {
    try {
      if (!joined) join_cgroups(launch);
      setsid();
      if (!launch.network_namespace.empty()) join_namespace(launch.network_namespace, CLONE_NEWNET);
      body(theirs);
    } catch (const std::exception& error) {
      // Its parent may read nothing until it has ended.
      make_nonblocking(theirs.get());
      send_json(theirs.get(), describe_failure(error));
    }
    _exit(127);
  };
  pid_t pid = 0;
  if (launch.is_unconfined() && (!launch.unified_cgroup || launch.cgroups.empty())) {
    pid = fork_sharing_memory(child);
  } else {
    pid = joined ? fork() : fork_into_cgroup(launch, joined);
  }
  if (pid < 0) fail_errno("fork");
  if (pid == 0) child();
  theirs.reset();
  if (const auto failure = receive(ours.get())) {
    waitpid(pid, nullptr, 0);
    throw_if_failure(failure->json());
  }
  return pid;
}

void set_streams(int input, int output, int errors) {
  if (dup2(input, 0) < 0 || dup2(output, 1) < 0 || dup2(errors, 2) < 0) fail_errno("set up the streams");
}

// So that the task can open it as /dev/stdout and the like.
void give_stream_to(int stream, const Account& account) {
  if (fchown(stream, account.uid, account.gid) != 0) fail_errno("hand the streams to the task's user");
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void enter_surroundings(const Launch& launch, pid_t keeper) {
  // Else the task inherits an agent's protection from the out-of-memory killer. Not every agent may lower it.
  const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  const std::string text = std::to_string(launch.oom_score_adj);
  if (write(score.get(), text.data(), text.size()) < 0 && launch.oom_score_adj != 0) {
    fail_errno("set oom_score_adj");
  }
  if (launch.isolation) join_root(*launch.isolation, keeper);
}

// execvp also says "Permission denied" of a missing program, if PATH has a folder that the user may not
// search.
bool is_nowhere_in_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  if (path == nullptr || program.find('/') != std::string::npos) return false;
  return std::ranges::none_of(split(path, ':'), [&](std::string_view folder) {
    return access(fmt::format("{}/{}", folder, program).c_str(), F_OK) == 0;
  });
}

// The program could not be run, though all was ready for it.
class ExecError : public Error {
 public:
  ExecError(Fault fault, const std::string& message, int shell_code)
      : Error(fault, message), shell_code(shell_code) {}

  // What a shell would exit with.
  int shell_code;
};

[[noreturn]] void fail_exec(const Launch& launch, const std::string& program, int reason) {
  if (reason == EACCES && is_nowhere_in_path(program)) reason = ENOENT;
  const int code = reason == ENOENT ? 127 : 126;
  if (reason == ENOENT && program.find(' ') != std::string::npos) {
    const char* advice = launch.is_verbatim ? "to run a line of shell, put `sh -c` before it"
                                            : R"("command" takes the program alone, and "args" the rest)";
    throw ExecError(Fault::not_found, fmt::format("there is no program {}; {}", quote(program), advice),
                    code);
  }
  if (reason == ENOENT && access(program.c_str(), X_OK) == 0 && program.find('/') != std::string::npos) {
    throw ExecError(
        Fault::not_found,
        fmt::format("cannot run {}: its interpreter is missing (check the #! line, and its line ending)",
                    quote(program)),
        code);
  }
  const bool could_be_the_hosts = program.starts_with('/') || program.find('/') == std::string::npos;
  if (reason == ENOENT && launch.isolation && could_be_the_hosts) {
    throw ExecError(
        Fault::not_found,
        fmt::format("cannot run {}: No such file in the task's own root. If the node has it, add its "
                    "folder to the client's chroot_env, or mount that as a volume",
                    quote(program)),
        code);
  }
  throw ExecError(Fault::invalid, fmt::format("cannot run {}: {}", quote(program), describe_errno(reason)),
                  code);
}

// As exec wants it. It is made before the fork, since what a child allocates may stay with its parent.
struct Invocation {
  Invocation(const Launch& launch, Strings words)
      : command(std::move(words)), variables(environment_entries(launch.env)) {}
  Invocation(const Invocation&) = delete;

  Strings command;
  Strings variables;
  std::vector<char*> arguments = c_strings(command);
  std::vector<char*> environment = c_strings(variables);
};

[[noreturn]] void execute(const Launch& launch, Invocation& invocation) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (launch.account) give_stream_to(stream, *launch.account);
  }
  if (launch.process_limit > 0) reserve_processes_for_agent();
  // What it writes outside its own directories, it should write as its operator's other programs do.
  if (!launch.isolation) umask(original_umask());
  if (!launch.readable.empty()) confine_to(launch.readable, launch.writable);
  // On the host, a user may work in a task directory that it could not reach by its path.
  if (launch.isolation) drop_privileges(launch);
  if (chdir(launch.work_dir.c_str()) != 0) fail_errno("enter the working directory", launch.work_dir);
  if (!launch.isolation) drop_privileges(launch);
  if (launch.die_with_agent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  reset_signals();

  environ = invocation.environment.data();
  execvp(invocation.arguments.front(), invocation.arguments.data());
  const int reason = errno;
  fail_exec(launch, invocation.command.front(), reason);
}

// A command that cannot be run has started and failed, as in a shell.
[[noreturn]] void execute_task(const Launch& launch, Invocation& invocation) {
  int code = 0;
  try {
    execute(launch, invocation);
  } catch (const ExecError& error) {
    if (!launch.is_verbatim) throw;
    write_all(STDERR_FILENO, fmt::format("orch: {}\n", error.what()), "standard error");
    code = error.shell_code;
  }
  _exit(code);
}

[[noreturn]] void run_routine(const Launch& launch, Fd& report) {
  close_descriptors_except(report.get());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Exit exit = launch.routine(parse_json(launch.routine_input), [&] { report.reset(); });
  record_usage(launch.run_dir, exit.usage);
  record_exit(launch.run_dir, exit);
  _exit(exit.code);
}

void open_terminal(int connection) {
  const Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY);
  unlockpt(master.get());
  const Fd terminal(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal || ioctl(terminal.get(), TIOCSCTTY, 0) != 0) fail_errno("open a terminal");
  set_streams(terminal.get(), terminal.get(), terminal.get());
  send_json(connection, {}, {master.get()});
}

void open_pipes(int connection) {
  const Pipe input = make_pipe();
  const Pipe output = make_pipe();
  const Pipe errors = make_pipe();
  set_streams(input.read.get(), output.write.get(), errors.write.get());
  send_json(connection, {}, {input.write.get(), output.read.get(), errors.read.get()});
}

}  // namespace

pid_t start_keeper(const Launch& launch) {
  if (!launch.isolation->host_pids && unshare(CLONE_NEWPID) != 0) fail_errno("create a PID namespace");
  return fork_child(launch, InCgroup::stay, [&](Fd&) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    set_process_title("orch-init");
    signal(SIGCHLD, SIG_IGN);
    build_root(*launch.isolation);
    close_descriptors_except(-1);
    for (;;) pause();
  });
}

pid_t start_task(const Launch& launch, pid_t keeper, int input, int output, int errors) {
  Invocation invocation(launch, launch.command);
  return fork_child(launch, InCgroup::join, [&](Fd& report) {
    set_streams(input, output, errors);
    if (launch.routine != nullptr) run_routine(launch, report);
    if (launch.has_input && launch.account) give_stream_to(STDIN_FILENO, *launch.account);
    enter_surroundings(launch, keeper);
    execute_task(launch, invocation);
  });
}

pid_t start_visitor(const Launch& launch, pid_t keeper, const ExecRequest& request, int connection) {
  Invocation invocation(launch, request.command);
  return fork_child(launch, InCgroup::join, [&](Fd&) {
    enter_surroundings(launch, keeper);
    request.terminal ? open_terminal(connection) : open_pipes(connection);
    execute(launch, invocation);
  });
}

}  // namespace orch::drivers
