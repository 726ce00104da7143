#include "drivers/process/children.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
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
#include <vector>

#include "drivers/process/channel.hpp"
#include "drivers/process/command.hpp"
#include "drivers/process/isolation.hpp"
#include "drivers/process/zygote.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/json.hpp"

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

enum class Cgroup { join, stay };

// `body` never returns. It tells of success by closing the descriptor that it is given, as exec does.
pid_t fork_child(const Launch& launch, Cgroup cgroup, const std::function<void(Fd&)>& body) {
  auto [ours, theirs] = socket_pair();
  bool joined = cgroup == Cgroup::stay;
  const pid_t pid = joined ? fork() : fork_into_cgroup(launch, joined);
  if (pid < 0) fail_errno("fork");
  if (pid == 0) {
    try {
      if (!joined) join_cgroups(launch);
      setsid();
      if (!launch.network_namespace.empty()) join_namespace(launch.network_namespace, CLONE_NEWNET);
      body(theirs);
    } catch (const std::exception& error) {
      send_json(theirs.get(), describe_failure(error));
    }
    _exit(127);
  }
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

// So that the task can open /dev/stdout.
void give_streams_to(const Account& account) {
  for (const int stream : {1, 2}) {
    if (fchown(stream, account.uid, account.gid) != 0) fail_errno("hand the streams to the task's user");
  }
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

[[noreturn]] void execute(const Launch& launch, Strings command) {
  if (launch.account) give_streams_to(*launch.account);
  // On the host, a user may work in a task directory that it could not reach by its path.
  if (launch.isolation) drop_privileges(launch);
  if (chdir(launch.work_dir.c_str()) != 0) fail_errno("enter the working directory", launch.work_dir);
  if (!launch.isolation) drop_privileges(launch);
  if (launch.die_with_agent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  reset_signals();

  Strings variables = environment_entries(launch.env);
  std::vector<char*> environment = c_strings(variables);
  environ = environment.data();
  execvp(command.front().c_str(), c_strings(command).data());
  int reason = errno;
  if (reason == EACCES && is_nowhere_in_path(command.front())) reason = ENOENT;
  if (reason == ENOENT && command.front().find(' ') != std::string::npos) {
    fail(Fault::not_found,
         "there is no program {}; \"command\" takes the program alone, and \"args\" the rest",
         quote(command.front()));
  }
  if (reason == ENOENT && access(command.front().c_str(), F_OK) == 0) {
    fail(Fault::not_found,
         "cannot run {}: its interpreter is missing (check the #! line, and its line ending)",
         quote(command.front()));
  }
  fail(Fault::invalid, "cannot run {}: {}", quote(command.front()), describe_errno(reason));
}

[[noreturn]] void run_routine(const Launch& launch, Fd& report) {
  close_descriptors_except(report.get());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Exit exit = launch.routine(parse_json(launch.routine_input), [&] { report.reset(); });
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
  if (launch.isolation->own_pids && unshare(CLONE_NEWPID) != 0) fail_errno("create a PID namespace");
  return fork_child(launch, Cgroup::stay, [&](Fd&) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    set_process_title("orch-init");
    signal(SIGCHLD, SIG_IGN);
    build_root(*launch.isolation);
    close_descriptors_except(-1);
    for (;;) pause();
  });
}

pid_t start_task(const Launch& launch, pid_t keeper, int output, int errors) {
  return fork_child(launch, Cgroup::join, [&](Fd& report) {
    set_streams(0, output, errors);
    if (launch.routine != nullptr) run_routine(launch, report);
    enter_surroundings(launch, keeper);
    execute(launch, launch.command);
  });
}

pid_t start_visitor(const Launch& launch, pid_t keeper, const ExecRequest& request, int connection) {
  return fork_child(launch, Cgroup::join, [&](Fd&) {
    enter_surroundings(launch, keeper);
    request.terminal ? open_terminal(connection) : open_pipes(connection);
    execute(launch, request.command);
  });
}

}  // namespace orch::drivers
