#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace fs = std::filesystem;
using support::Outcome;
using support::run_program;

namespace {

Outcome pipeline(std::vector<std::string> arguments, std::string_view input = {},
                 const std::string& locale = "C.UTF-8") {
    arguments.insert(arguments.begin(), {"env", "LC_ALL=" + locale, PIPELINE});
    return run_program(arguments, input);
}

/// The number that the last line begins with.
long total(const Outcome& outcome) {
    REQUIRE(outcome.status == 0);
    return std::stol(outcome.out.substr(outcome.out.rfind('\n', outcome.out.size() - 2) + 1));
}

class Folder {
public:
    Folder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
    ~Folder() { fs::remove_all(path); }

    [[nodiscard]] std::string file(const std::string& name, std::string_view content) const {
        std::ofstream(path + "/" + name) << content;
        return path + "/" + name;
    }

    std::string path = fs::temp_directory_path() / "mayfly-XXXXXX";
};

}  // namespace

TEST_CASE("pipeline's total agrees with wc on the project's own text") {
    std::vector<std::string> files;
    for (const char* folder : {"docs", "demo", "routine"}) {
        for (const auto& entry : fs::recursive_directory_iterator(fs::path(SOURCE_ROOT) / folder)) {
            const auto extension = entry.path().extension();
            if (extension == ".md" || extension == ".cpp") files.push_back(entry.path());
        }
    }
    const long counted = total(pipeline(files));
    files.insert(files.begin(), {"env", "LC_ALL=C.UTF-8", "wc", "-w"});
    CHECK(counted == total(run_program(files)));
    CHECK(counted > 1000);
}

TEST_CASE("pipeline counts each file by itself, in order") {
    const Folder folder;
    const auto outcome = pipeline({folder.file("a", "one two\xe2\x80"), folder.file("new\nline", ""), "-"},
                                  "\x83three\r\n\tfour");
    CHECK(outcome.out == fmt::format("2 \"{0}/a\"\n0 \"{0}/new\\nline\"\n2 \"-\"\n4 total\n", folder.path));
}

TEST_CASE("pipeline takes spaces from the locale") {
    const std::string_view text = "em\u2003space no\u00a0break \u3000na\u00efve";
    CHECK(total(pipeline({"-"}, text)) == 5);
    CHECK(total(pipeline({"-"}, text, "C")) == 3);
}

TEST_CASE("pipeline counts the same wherever a piece ends") {
    const Folder folder;
    const std::string_view tail =
        "ab\u2003\u00e9\xe2\x80 c\xff"
        "d \U0001f600 \x01 e";
    std::vector<std::string> files;
    for (std::size_t cut = 0; cut <= tail.size(); ++cut)
        files.push_back(folder.file(std::to_string(cut), std::string(65536 - cut, ' ').append(tail)));
    CHECK(total(pipeline(files)) == static_cast<long>(5 * files.size()));
}

TEST_CASE("pipeline's memory does not grow with the length of a line") {
    // Reads the peak while the program waits for the end of its input. ASan would keep freed pieces.
    const auto peak_kib = [](int mebibytes) {
        const Folder folder;
        const char* script = R"(mkfifo "$1/in"; ASAN_OPTIONS=quarantine_size_mb=0 "$0" "$1/in" > "$1/out" &
            exec 3> "$1/in"; head -c "$2M" /dev/zero | tr '\0' x >&3
            awk '/^VmHWM/ { print $2 }' /proc/$!/status; exec 3>&-; wait $! && grep -qx '1 total' "$1/out")";
        return total(run_program({"sh", "-c", script, PIPELINE, folder.path, std::to_string(mebibytes)}));
    };
    CHECK(peak_kib(18) - peak_kib(2) < 8192);
}

TEST_CASE("a missing file or a directory stops pipeline with a message that names it") {
    const Folder folder;
    const bool missing = GENERATE(false, true);
    const std::string bad = missing ? folder.path + "/missing" : folder.path;
    // The endless file would never let it exit if a stage went on.
    const auto outcome = pipeline({folder.file("good", "one two"), bad, "/dev/zero"});
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, contains(bad) && contains(missing ? "No such file" : "Is a directory"));
    CHECK_THAT(outcome.out, !contains("total"));
}

TEST_CASE("pipeline times out on input that never ends, never opens or never speaks") {
    const Folder folder;
    const std::string fifo = folder.path + "/fifo";
    REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
    const std::string kind = GENERATE("endless", "unopened", "silent");
    std::fstream writer;
    if (kind == "silent") writer.open(fifo, std::ios::in | std::ios::out);
    const auto outcome = pipeline({"--timeout", "0.05", kind == "endless" ? "/dev/zero" : fifo});
    CHECK(outcome.status == 1);
    CHECK(outcome.err == "pipeline: timed out after 0.05 s\n");
    CHECK(outcome.out.empty());
}

TEST_CASE("pipeline explains bad arguments, and output that cannot be written") {
    CHECK_THAT(pipeline({}).err, contains("at least one file"));
    CHECK_THAT(pipeline({"--timeout", "soon", "-"}).err, contains("--timeout needs a number"));
    CHECK(pipeline({"--timeout=-1", "-"}).status == 1);
    CHECK_THAT(pipeline({"--help"}).out, contains("usage"));
    const auto full = run_program({"sh", "-c", "\"$0\" - > /dev/full", PIPELINE});
    CHECK(full.status == 1);
    CHECK_THAT(full.err, contains("No space left"));
}
