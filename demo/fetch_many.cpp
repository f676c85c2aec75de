// Blocking libcurl calls overlap on one thread, which also runs the slow server that they ask.

#include <curl/curl.h>

#include <memory>
#include <string>

#include <fmt/core.h>

#include <mayfly/hook.hpp>
#include <mayfly/mayfly.hpp>

#include "slow_server.hpp"

using namespace std::chrono_literals;

namespace {

/// Ordinary blocking code, which knows nothing of routines.
std::string fetch(const std::string& url) {
    const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
    std::string body;
    const curl_write_callback append = [](char* data, size_t /*one*/, size_t size, void* target) {
        static_cast<std::string*>(target)->append(data, size);
        return size;
    };
    curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
    curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
    const CURLcode code = curl_easy_perform(curl.get());
    return code == CURLE_OK ? body : curl_easy_strerror(code);
}

std::string fetch_within(std::chrono::seconds limit, const std::string& url) {
    try {
        return mayfly::with_timeout(limit, [&] {
            const mayfly::Cooperative guard;
            std::string body = fetch(url);
            mayfly::checkpoint();  // libcurl saw only a failed call; this turns it into the timeout
            return body;
        });
    } catch (const mayfly::TimedOut&) {
        return "timed out";
    }
}

}  // namespace

int main() {
    auto listener = mayfly::TcpListener::bind("127.0.0.1", 0);
    const auto server = mayfly::spawn([&] {
        mayfly::TaskGroup clients;
        for (;;)
            clients.spawn([client = listener.accept()]() mutable { demo::answer_slowly(std::move(client)); });
    });

    mayfly::scope([&](mayfly::Scope& fetches) {
        for (const int delay : {60'000, 300, 300, 300}) {
            fetches.spawn([&listener, delay] {
                fmt::print("/{}: {}\n", delay,
                           fetch_within(2s, fmt::format("http://127.0.0.1:{}/{}", listener.port(), delay)));
            });
        }
    });
}
