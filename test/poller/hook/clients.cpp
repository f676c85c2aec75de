// Unmodified clients against real servers. A request is slow because the server holds it until it is
// released, so that all of them are held at once shows that they overlap, whatever the machine's speed.

#include <curl/curl.h>
#include <hiredis.h>
#include <libpq-fe.h>
#include <unistd.h>

#include <filesystem>

#include <fmt/core.h>

#include <mayfly/cancel.hpp>
#include <mayfly/conditional_variable.hpp>
#include <mayfly/hook.hpp>
#include <mayfly/task.hpp>
#include <mayfly/timer.hpp>

#include "support/catch.hpp"
#include "support/redis_server.hpp"

using namespace mayfly;

namespace {

template <class Handle, auto destroy>
using Owned = std::unique_ptr<Handle, decltype([](Handle* handle) { destroy(handle); })>;

// In each of these, `hold` makes a slow request and gives "released" or the client's error.

class Hiredis {
public:
    static constexpr auto when_killed = "Server closed the connection";

    [[nodiscard]] std::string hold() const { return command("BLPOP queue 0"); }
    [[nodiscard]] int held() const {
        const std::string info = command("INFO clients");
        return std::stoi(info.substr(info.find(':', info.find("blocked_clients")) + 1));
    }
    void release() const {
        for (int left = held(); left > 0; --left) static_cast<void>(command("RPUSH queue released"));
    }
    void kill() { server_.process.send_signal(SIGKILL); }

private:
    [[nodiscard]] std::string command(const char* text) const {
        const Owned<redisContext, redisFree> redis(redisConnect("127.0.0.1", server_.port));
        const Owned<redisReply, freeReplyObject> reply(
            static_cast<redisReply*>(redisCommand(redis.get(), text)));
        if (reply == nullptr) return redis->errstr;
        const char* answer = (reply->type == REDIS_REPLY_ARRAY ? reply->element[1] : reply.get())->str;
        return answer != nullptr ? answer : "";
    }

    support::RedisServer server_;
};

class Libpq : detail::Pinned {
public:
    static constexpr auto when_killed = "server closed the connection unexpectedly";

    Libpq() {
        const ProcessResult made = run_process(
            as_user({"initdb", "-D", folder_, "-U", "test", "-A", "trust", "--no-sync", "--no-locale"}), "",
            {.directory = "/"});
        if (!made.status.success()) throw std::runtime_error(made.err);
        server_ = Process(as_user({"postgres", "-D", folder_, "-F", "-h", "127.0.0.1", "-p",
                                   std::to_string(port_), "-k", ""}),
                          {.err = Stdio::null, .directory = "/"});
        while (PQstatus((control_ = connect()).get()) != CONNECTION_OK) {
            if (server_.wait_for(20ms)) throw std::runtime_error("postgres ended before it listened");
        }
        query(control_, "SELECT pg_advisory_lock(1)");
    }

    ~Libpq() {
        kill();
        server_.wait();
        std::filesystem::remove_all(folder_);
    }

    [[nodiscard]] std::string hold() const {
        return query(connect(), "SELECT 'released' FROM pg_advisory_xact_lock_shared(1)");
    }
    [[nodiscard]] int held() const {
        return std::stoi(
            query(control_, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"));
    }
    void release() const { query(control_, "SELECT pg_advisory_unlock(1); SELECT pg_advisory_lock(1)"); }
    /// Its immediate shutdown, which takes the backends along and frees its shared memory.
    void kill() { server_.send_signal(SIGQUIT); }

private:
    using Connection = Owned<PGconn, PQfinish>;

    static std::vector<std::string> as_user(std::vector<std::string> command) {
        command.front().insert(0, POSTGRES_BIN "/");
        if (geteuid() == 0)
            command.insert(command.begin(), {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
        return command;
    }

    [[nodiscard]] Connection connect() const {
        const auto settings = fmt::format(
            "hostaddr=127.0.0.1 port={} user=test dbname=postgres sslmode=disable gssencmode=disable", port_);
        Connection connection(PQconnectdb(settings.c_str()));
        PQsetNoticeProcessor(connection.get(), [](void*, const char*) {}, nullptr);
        return connection;
    }

    static std::string query(const Connection& connection, const char* text) {
        const Owned<PGresult, PQclear> result(PQexec(connection.get(), text));
        return PQresultStatus(result.get()) == PGRES_TUPLES_OK ? PQgetvalue(result.get(), 0, 0)
                                                               : PQerrorMessage(connection.get());
    }

    std::string folder_ =
        std::filesystem::temp_directory_path() / fmt::format("mayfly-postgres-{}", getpid());
    int port_ = support::free_port();
    Process server_;
    Connection control_;
};

class Libcurl {
public:
    static constexpr auto when_killed = "Server returned nothing";

    Libcurl() { support::await_port(server_, port_); }

    [[nodiscard]] std::string hold() const { return get("hold"); }
    [[nodiscard]] int held() const { return std::stoi(get("held")); }
    void release() const { static_cast<void>(get("release")); }
    void kill() { server_.send_signal(SIGKILL); }

private:
    [[nodiscard]] std::string get(const char* path) const {
        const Owned<CURL, curl_easy_cleanup> curl(curl_easy_init());
        std::string body;
        const curl_write_callback append = [](char* data, size_t /*one*/, size_t size, void* target) {
            static_cast<std::string*>(target)->append(data, size);
            return size;
        };
        curl_easy_setopt(curl.get(), CURLOPT_URL, fmt::format("http://127.0.0.1:{}/{}", port_, path).c_str());
        curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
        curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
        curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
        const CURLcode code = curl_easy_perform(curl.get());
        return code == CURLE_OK ? body : curl_easy_strerror(code);
    }

    int port_ = support::free_port();
    Process server_{{PYTHON, HTTP_SERVER, std::to_string(port_)}, {.err = Stdio::null}};
};

}  // namespace

TEMPLATE_TEST_CASE("slow requests overlap, a timeout interrupts one, and a killed server is the usual error",
                   "", Hiredis, Libpq, Libcurl) {
    TestType client;
    const auto hold = [&] {
        const Cooperative guard;
        return client.hold();
    };
    const auto await_held = [&](int count) {
        while (client.held() != count) sleep_for(5ms);
    };

    Conditional_variable tick;
    const Timer ticker = call_every(10ms, [&] { tick.notify_all(); });
    std::vector<Task<std::string>> requests(50);
    for (auto& request : requests) request = spawn(hold);
    await_held(50);
    for (int i = 0; i < 3; ++i) tick.wait();
    CHECK(client.held() == 50);
    client.release();
    for (auto& request : requests) CHECK(request.join() == "released");

    auto doomed = spawn(hold);
    await_held(1);

    std::string interrupted;
    CHECK_THROWS_AS(with_timeout(50ms, [&] { interrupted = hold(), checkpoint(); }), TimedOut);
    CHECK_FALSE(interrupted.empty());
    CHECK(interrupted != "released");
    CHECK_FALSE(doomed.done());

    client.kill();
    CHECK_THAT(doomed.join(), contains(TestType::when_killed));
}
