// A producer and its consumers, each written as straight-line code.

#include <getopt.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <optional>
#include <queue>
#include <vector>

#include <fmt/format.h>

#include <mayfly/mayfly.hpp>

#include "flags.hpp"

namespace {

constexpr const char* usage =
    R"(usage: producer_consumer [--rounds N] [--interval MS] [--consumers N] [--trace FILE]

  --rounds N      rounds of three products (default 3)
  --interval MS   milliseconds between rounds (default 1000)
  --consumers N   number of consumers (default 1)
  --trace FILE    write a timeline that Perfetto opens
)";

struct Settings {
    int rounds = 3;
    std::chrono::milliseconds interval{1000};
    int consumers = 1;
    const char* trace = nullptr;
};

struct Shelf {
    std::queue<int> products;
    bool closed = false;
    mayfly::Conditional_variable changed;
};

void produce(Shelf& shelf, const Settings& settings) {
    int product = 0;
    for (int round = 0; round < settings.rounds; ++round) {
        for (int i = 0; i < 3; ++i) {
            shelf.products.push(++product);
            fmt::print("producer: made product {}\n", product);
            shelf.changed.notify_one();
        }
        mayfly::sleep_for(settings.interval);
    }
    fmt::print("producer: done\n");
    shelf.closed = true;
    shelf.changed.notify_all();
}

void consume(Shelf& shelf, int number) {
    while (!shelf.products.empty() || !shelf.closed) {
        if (shelf.products.empty()) {
            fmt::print("consumer {}: waiting\n", number);
            shelf.changed.wait();
            continue;
        }
        fmt::print("consumer {}: took product {}\n", number, shelf.products.front());
        shelf.products.pop();
        mayfly::this_routine::yield();  // gives the other consumers a turn
    }
    fmt::print("consumer {}: done\n", number);
}

void run(const Settings& settings) {
    std::optional<mayfly::Trace> trace;
    if (settings.trace != nullptr) trace.emplace(settings.trace);

    Shelf shelf;
    std::vector<mayfly::Routine> consumers;
    for (int number = 1; number <= settings.consumers; ++number) {
        const auto name = fmt::format("consumer {}", number);
        consumers.emplace_back([&shelf, number] { consume(shelf, number); }, mayfly::Options{.name = name});
        consumers.back().resume();
    }
    mayfly::Routine producer([&] { produce(shelf, settings); }, {.name = "producer"});
    producer.resume();

    fmt::print("main: running the loop\n");
    mayfly::EventLoop::current().loop();
    fmt::print("main: done\n");
}

/// Nothing if the user asked for help.
std::optional<Settings> parse(int argc, char** argv) {
    constexpr std::array<option, 6> flags{{{"rounds", required_argument, nullptr, 'r'},
                                           {"interval", required_argument, nullptr, 'i'},
                                           {"consumers", required_argument, nullptr, 'c'},
                                           {"trace", required_argument, nullptr, 't'},
                                           {"help", no_argument, nullptr, 'h'},
                                           {}}};
    Settings settings;
    for (int flag = 0; (flag = getopt_long(argc, argv, "h", flags.data(), nullptr)) != -1;) {
        switch (flag) {
            case 'r': settings.rounds = demo::number("--rounds", optarg, 0, 1'000'000); break;
            case 'i':
                settings.interval =
                    std::chrono::milliseconds(demo::number("--interval", optarg, 0, 3'600'000));
                break;
            case 'c': settings.consumers = demo::number("--consumers", optarg, 1, 1'000'000); break;
            case 't': settings.trace = optarg; break;
            case 'h': return std::nullopt;
            default: throw std::invalid_argument("try --help");
        }
    }
    if (optind < argc) throw std::invalid_argument(fmt::format("unexpected {:?}; try --help", argv[optind]));
    return settings;
}

}  // namespace

int main(int argc, char** argv) try {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);  // each step shows as it happens, even through a pipe
    if (const auto settings = parse(argc, argv)) {
        run(*settings);
    } else {
        std::fputs(usage, stdout);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "producer_consumer: %s\n", error.what());
    return 1;
}
