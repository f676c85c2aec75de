#include "support/catch.hpp"
#include "support/process.hpp"

using support::run_program;

TEST_CASE("the consumer waits, and takes each round's products one at a time") {
    const auto start = std::chrono::steady_clock::now();
    const auto run = run_program({PRODUCER_CONSUMER, "--rounds", "1"});
    CHECK(std::chrono::steady_clock::now() - start >= 1s);
    CHECK(run.status == 0);
    CHECK(run.err.empty());
    CHECK(run.out == R"(consumer 1: waiting
producer: made product 1
producer: made product 2
producer: made product 3
main: running the loop
consumer 1: took product 1
consumer 1: took product 2
consumer 1: took product 3
consumer 1: waiting
producer: done
consumer 1: done
main: done
)");
}

TEST_CASE("any number of consumers take every product once, in order, and all end") {
    const int consumers = GENERATE(1, 2, 50);
    const auto run = run_program({PRODUCER_CONSUMER, "--rounds=20", GENERATE("--interval=0", "--interval=1"),
                                  "--consumers=" + std::to_string(consumers)});
    CHECK(run.status == 0);
    std::size_t position = 0;
    for (int product = 1; product <= 60; ++product) {
        const std::string line = "took product " + std::to_string(product) + "\n";
        position = run.out.find(line, position);
        REQUIRE(position != std::string::npos);
        CHECK(run.out.rfind(line) == position);
    }
    for (int number = 1; number <= consumers; ++number) {
        CHECK_THAT(run.out, contains("consumer " + std::to_string(number) + ": done\n"));
    }
    CHECK(run.out.ends_with("main: done\n"));
}

TEST_CASE("producer_consumer explains its flags, and refuses bad ones") {
    const auto help = run_program({PRODUCER_CONSUMER, "--help"});
    CHECK(help.status == 0);
    CHECK_THAT(help.out, contains("--rounds") && contains("--interval") && contains("--consumers"));

    for (const std::string bad :
         {"--rounds=x", "--rounds", "--interval=-1", "--consumers=0", "--fast", "extra"}) {
        const auto run = run_program({PRODUCER_CONSUMER, bad});
        CHECK(run.status == 1);
        CHECK(run.out.empty());
        CHECK_THAT(run.err, contains(bad.substr(0, bad.find('='))));
    }
}

TEST_CASE("life_cycle shows a routine's state after each step") {
    const auto run = run_program({LIFE_CYCLE});
    CHECK(run.status == 0);
    CHECK(run.out == R"(after construction: created
  routine: started, suspending
after resume: suspended
  routine: resumed, yielding
after resume: ready
  routine: picked up by the loop, returning
after loop: finished
after reset: created
  resume threw: out of coffee
after resume: failed
)");
}
