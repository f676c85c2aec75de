#include "diagnostics/trace_file.hpp"

#include <cerrno>
#include <locale>
#include <system_error>
#include <utility>

#include <fmt/format.h>

namespace mayfly::detail {
namespace {

/// The bytes of the character that `text` starts with, or 0 if it is not UTF-8.
std::size_t character_length(std::string_view text) {
    const auto& utf8 =
        std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
    const auto* begin = reinterpret_cast<const char8_t*>(text.data());
    const char8_t* next = begin;
    char32_t character = 0;
    char32_t* filled = nullptr;
    std::mbstate_t state{};
    utf8.in(state, begin, begin + text.size(), next, &character, &character + 1, filled);
    const bool surrogate = character >= 0xd800 && character <= 0xdfff;
    return surrogate ? 0 : static_cast<std::size_t>(next - begin);
}

std::string json_string(std::string_view text) {
    std::string json = "\"";
    while (!text.empty()) {
        const auto byte = static_cast<unsigned char>(text.front());
        const std::size_t length = byte < 0x80 ? 1 : character_length(text);
        if (length == 0 || byte < ' ' || byte == '"' || byte == '\\') {
            json += fmt::format("\\u{:04x}", length == 0 ? 0xfffdU : byte);
        } else {
            json += text.substr(0, length);
        }
        text.remove_prefix(length == 0 ? 1 : length);
    }
    return json + '"';
}

}  // namespace

TraceFile::TraceFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we"), std::fclose) {
    if (file_ == nullptr) fail();
}

void TraceFile::run(double time, RoutineId routine, std::string_view reason) {
    if (running_) slice(*running_, since_, time, *running_ == loop ? "idle" : "run", reason);
    running_ = routine;
    since_ = time;
    Track& next = track(routine);
    if (next.arrow == 0) return;
    write(fmt::format(
        R"({{"ph":"f","bp":"e","cat":"wake","name":"wake","id":{},"pid":1,"tid":{},"ts":{:.3f}}})",
        std::exchange(next.arrow, 0), next.number, time));
}

void TraceFile::wake(double time, RoutineId waker, RoutineId routine) {
    // An arrow must start inside a slice.
    if (!running_) return;
    if (running_ != waker) slice(waker, time, time + 0.001, "poll", {});
    track(routine).arrow = ++arrows_;
    write(fmt::format(R"({{"ph":"s","cat":"wake","name":"wake","id":{},"pid":1,"tid":{},"ts":{:.3f}}})",
                      arrows_, track(waker).number, time));
}

void TraceFile::close(double time, const std::unordered_map<RoutineId, std::string_view>& names) {
    run(time, loop, {});
    for (const auto& [routine, each] : tracks_) {
        const auto named = names.find(routine);
        std::string name =
            named != names.end() ? std::string(named->second) : fmt::format("routine {}", routine);
        if (routine == loop) name = "loop";
        write(fmt::format(R"({{"ph":"M","name":"thread_name","pid":1,"tid":{},"args":{{"name":{}}}}})",
                          each.number, json_string(name)));
    }
    if (std::fputs("\n]}\n", file_.get()) < 0 || std::fclose(file_.release()) != 0) fail();
}

TraceFile::Track& TraceFile::track(RoutineId routine) {
    // Viewers keep a track's number in 32 bits, and treat 0 as special.
    return tracks_.try_emplace(routine, Track{tracks_.size() + 1}).first->second;
}

void TraceFile::slice(RoutineId routine, double start, double end, std::string_view name,
                      std::string_view reason) {
    const std::string arguments =
        routine == loop ? "" : fmt::format(R"("routine":{},"then":{})", routine, json_string(reason));
    write(fmt::format(R"({{"ph":"X","name":"{}","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
                      name, track(routine).number, start, end - start, arguments));
}

void TraceFile::write(std::string_view event) {
    const char* before =
        std::exchange(empty_, false) ? "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" : ",\n";
    if (std::fputs(before, file_.get()) < 0 || std::fwrite(event.data(), event.size(), 1, file_.get()) != 1)
        fail();
}

void TraceFile::fail() const {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            fmt::format("mayfly: cannot write the trace {:?}", path_));
}

}  // namespace mayfly::detail
