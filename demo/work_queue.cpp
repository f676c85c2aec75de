// The producer-consumer program as a server that speaks the Redis protocol:
//
//   redis-cli -p 7379 BRPOP jobs 0      # waits
//   redis-cli -p 7379 LPUSH jobs hello  # wakes it

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <deque>
#include <map>
#include <span>
#include <unordered_map>

#include <mayfly/mayfly.hpp>

#include "flags.hpp"
#include "resp.hpp"

namespace {

using Words = std::span<std::string>;

enum class End : std::uint8_t { left, right };

/// A client that waits for an item. A producer hands it over, so that nobody can take it in between.
struct Consumer {
    const mayfly::TcpStream& stream;
    End end;
    std::string reply;
    mayfly::Conditional_variable served;
};

// Routines switch only where they wait, so none of this needs a lock.
std::unordered_map<std::string, std::deque<std::string>> lists;      // none is empty
std::map<std::pair<std::string, std::uint64_t>, Consumer*> waiting;  // by key, then by arrival
std::uint64_t arrivals = 0;

std::size_t length(const std::string& key) {
    const auto list = lists.find(key);
    return list != lists.end() ? list->second.size() : 0;
}

std::string take(const std::string& key, End end) {
    auto& list = lists.at(key);
    std::string item = resp::bulk(end == End::left ? list.front() : list.back());
    end == End::left ? list.pop_front() : list.pop_back();
    if (list.empty()) lists.erase(key);
    return item;
}

std::string take_with_key(const std::string& key, End end) {
    return resp::array_of(2) + resp::bulk(key) + take(key, end);
}

std::string push(const std::string& key, Words items, End end) {
    auto& list = lists[key];
    for (auto& item : items)
        end == End::left ? list.push_front(std::move(item)) : list.push_back(std::move(item));
    std::string reply = resp::integer(list.size());

    auto place = waiting.lower_bound({key, 0});
    for (; place != waiting.end() && place->first.first == key && length(key) != 0;
         place = waiting.erase(place)) {
        // It may have timed out, been served from another key or hung up, and not have run since.
        Consumer& consumer = *place->second;
        if (consumer.served.waiters() == 0 || is_ready(consumer.stream.fd(), mayfly::Readiness::hangup))
            continue;
        consumer.reply = take_with_key(key, consumer.end);
        consumer.served.notify_one();
    }
    return reply;
}

std::string pop(Words words, End end) {
    const std::string& key = words.front();
    if (words.size() == 1) return length(key) != 0 ? take(key, end) : resp::no_string;
    const auto wanted = resp::parse<std::int64_t>(words.back());
    if (!wanted || *wanted < 0) return resp::error("value is out of range, must be positive");
    if (length(key) == 0) return resp::no_array;
    const std::size_t count = std::min(length(key), static_cast<std::size_t>(*wanted));
    std::string reply = resp::array_of(count);
    for (std::size_t i = 0; i < count; ++i) reply += take(key, end);
    return reply;
}

/// A consumer's place in the line of each key, given up however its wait ends.
class Places {
public:
    Places(Words keys, Consumer& consumer) : keys_(keys) {
        for (const auto& key : keys) waiting.emplace(std::pair(key, arrival_), &consumer);
    }
    Places(const Places&) = delete;
    ~Places() {
        for (auto& key : keys_) waiting.erase({std::move(key), arrival_});
    }

private:
    Words keys_;
    std::uint64_t arrival_ = ++arrivals;
};

std::string blocking_pop(Words words, End end, const mayfly::TcpStream& stream, mayfly::BufferedWriter& out) {
    const auto seconds = resp::parse<double>(words.back());
    if (!seconds || std::isnan(*seconds)) return resp::error("timeout is not a float or out of range");
    if (*seconds < 0) return resp::error("timeout is negative");
    const auto deadline = *seconds == 0 ? mayfly::Deadline::never()
                                        : mayfly::Deadline::after(std::chrono::duration<double>(*seconds));

    out.flush();  // earlier replies must not wait for this one
    const Words keys = words.first(words.size() - 1);
    for (const auto& key : keys) {
        if (length(key) != 0) return take_with_key(key, end);
    }
    Consumer consumer{.stream = stream, .end = end, .reply = resp::no_array, .served = {}};
    const Places places(keys, consumer);
    mayfly::select(mayfly::on_notify(consumer.served, [] {}), mayfly::on_deadline(deadline, [] {}),
                   mayfly::on_hangup(stream, [] { throw mayfly::EndOfStream("the consumer hung up"); }));
    return std::move(consumer.reply);
}

std::string execute(resp::Request& request, const mayfly::TcpStream& stream, mayfly::BufferedWriter& out) {
    std::string name = request.front();
    std::ranges::transform(name, name.begin(), [](unsigned char each) { return std::tolower(each); });
    const Words words = Words(request).subspan(1);
    const std::size_t count = words.size();
    const End end = name.starts_with('l') || name.starts_with("bl") ? End::left : End::right;

    if (name == "ping") {
        if (count <= 1) return count == 0 ? "+PONG\r\n" : resp::bulk(words.front());
    } else if (name == "llen") {
        if (count == 1) return resp::integer(length(words.front()));
    } else if (name == "lpush" || name == "rpush") {
        if (count >= 2) return push(words.front(), words.subspan(1), end);
    } else if (name == "lpop" || name == "rpop") {
        if (count == 1 || count == 2) return pop(words, end);
    } else if (name == "blpop" || name == "brpop") {
        if (count >= 2) return blocking_pop(words, end, stream, out);
    } else {
        return resp::unknown_command(request);
    }
    return resp::error(fmt::format("wrong number of arguments for '{}' command", name));
}

void serve(mayfly::TcpStream stream) try {
    mayfly::BufferedReader in(stream);
    mayfly::BufferedWriter out(stream);
    in.tie(out);
    try {
        while (auto request = resp::read_request(in)) {
            if (!request->empty()) out.write_all(execute(*request, stream, out));
        }
    } catch (const resp::ProtocolError& error) {
        out.write_all(resp::error(fmt::format("Protocol error: {}", error.what())));
        out.flush();
    }
} catch (const std::runtime_error&) {  // NOLINT(*-empty-catch): the client left, or its connection broke
}

void run(int port) {
    mayfly::SignalSet stop{SIGINT, SIGTERM};
    auto listener = mayfly::TcpListener::bind("127.0.0.1", port);
    fmt::print("listening on {}\n", listener.local_address().to_string());
    std::fflush(stdout);

    mayfly::TaskGroup clients;
    mayfly::scope([&](mayfly::Scope& server) {
        server.spawn([&] {
            while (true) clients.spawn([stream = listener.accept()]() mutable { serve(std::move(stream)); });
        });
        stop.wait();
        server.cancel();
    });
}

}  // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string_view> arguments(argv + 1, argv + argc);
    const bool has_port = arguments.size() == 2 && arguments.front() == "--port";
    if (!has_port && !arguments.empty()) {
        const bool asked = arguments.front() == "--help";
        std::fputs("usage: work_queue [--port N]   on 127.0.0.1; 7379 by default, and 0 picks a free one\n",
                   asked ? stdout : stderr);
        return asked ? 0 : 1;
    }
    run(has_port ? demo::number("--port", arguments.back(), 0, 65535) : 7379);
} catch (const std::exception& error) {
    std::fprintf(stderr, "work_queue: %s\n", error.what());
    return 1;
}
