// Puts server.go under the same load as the others.
#include "network/load.hpp"

int main(int argc, char** argv) {
    using namespace bench;
    const Servers servers{.answer = [] { execute({GO_SERVER, "answer", std::string(response)}); },
                          .sink = [] { execute({GO_SERVER, "sink"}); },
                          .echo = [] { execute({GO_SERVER, "echo"}); }};
    return run_program(argc, argv, network_workloads(servers));
}
