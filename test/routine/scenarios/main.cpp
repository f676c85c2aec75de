// usage: scenarios NAME [old-kernel | lying-kernel]

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <map>
#include <system_error>

#include "scenario.hpp"

namespace {

auto& scenarios() {
    static std::map<std::string_view, void (*)()> all;
    return all;
}

/// Makes MADV_GUARD_INSTALL do nothing, and return `error`.
void answer_guard_regions(unsigned error) {
    filter_system_calls({
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 102, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    });
}

}  // namespace

Scenario::Scenario(std::string_view name, void (*play)()) noexcept { scenarios().emplace(name, play); }

void filter_system_calls(std::vector<sock_filter> rules) {
    const sock_fprog program{.len = static_cast<unsigned short>(rules.size()), .filter = rules.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw std::system_error(errno, std::generic_category(), "seccomp");
}

int main(int argc, char** argv) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(120);  // a hang ends as a failure that names its scenario
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    const std::string_view kernel = argc > 2 ? argv[2] : "";
    if (kernel == "old-kernel") answer_guard_regions(EINVAL);
    if (kernel == "lying-kernel") answer_guard_regions(0);
    scenarios().at(argc > 1 ? argv[1] : "")();
}
