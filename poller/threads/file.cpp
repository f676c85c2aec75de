#include <mayfly/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <mayfly/cancel.hpp>
#include <mayfly/descriptor.hpp>
#include <mayfly/offload.hpp>

#include "io/cached_reader.hpp"
#include "io/watch.hpp"

namespace mayfly {

/// The blocking calls. They run on workers, which take no signals and so see no `EINTR`.
struct detail::OpenFile {
    /// Nothing means the current position.
    using Offset = std::optional<std::uint64_t>;

    OpenFile(const std::filesystem::path& path, File::Mode mode) : name(path.string()) {
        if (name.find('\0') != std::string::npos) fail("open", EINVAL, ", whose name has a NUL in it");
        // Without O_NONBLOCK, opening a FIFO would wait for its other end.
        descriptor = Descriptor(
            checked(open(name.c_str(), flags(mode) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666), "open"));
        const auto type = status().st_mode;
        if (S_ISDIR(type)) fail("open", EISDIR);
        if (S_ISFIFO(type) || (S_ISCHR(type) && isatty(descriptor.get()) == 1)) {
            fail("open", ESPIPE, " as a file; use PipeStream for a FIFO or a terminal");
        }
    }

    static int flags(File::Mode mode) noexcept {
        switch (mode) {
            case File::Mode::write: return O_WRONLY | O_CREAT | O_TRUNC;
            case File::Mode::append: return O_WRONLY | O_CREAT | O_APPEND;
            case File::Mode::update: return O_RDWR | O_CREAT;
            default: return O_RDONLY;
        }
    }

    [[noreturn]] void fail(const char* verb, int error, std::string_view detail = {}) const {
        throw_system_error(error, verb, fmt::format("{:?}{}", name, detail));
    }

    template <std::signed_integral Count>
    Count checked(Count result, const char* verb) const {  // NOLINT(*-use-nodiscard): some calls give only 0
        if (result < 0) fail(verb, errno);
        return result;
    }

    [[nodiscard]] struct stat status() const {
        struct stat status{};
        checked(fstat(descriptor.get(), &status), "examine");
        return status;
    }

    [[nodiscard]] std::size_t read_some(std::span<char> buffer, Offset offset = {}) const {
        const int fd = descriptor.get();
        return checked(offset ? pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(*offset))
                              : read(fd, buffer.data(), buffer.size()),
                       "read");
    }

    [[nodiscard]] std::size_t write_some(std::string_view data, Offset offset = {}) const {
        const int fd = descriptor.get();
        return checked(offset ? pwrite(fd, data.data(), data.size(), static_cast<off_t>(*offset))
                              : write(fd, data.data(), data.size()),
                       "write");
    }

    void write_all(std::string_view data, Offset offset = {}) const {
        while (!data.empty()) {
            const std::size_t count = write_some(data, offset);
            data.remove_prefix(count);
            if (offset) *offset += count;
        }
    }

    void close() { checked(::close(descriptor.release()), "close"); }

    std::string name;
    Descriptor descriptor;
    CachedReader cache;
};

using detail::OpenFile;

File::File(const std::filesystem::path& path, Mode mode)
    : file_(offload([&] { return std::make_shared<OpenFile>(path, mode); })) {}

std::shared_ptr<const OpenFile> File::share() const {
    if (file_ == nullptr) detail::misuse("this File is closed, or was never opened");
    return file_;
}

std::size_t File::read_some(std::span<char> buffer) {
    const auto file = share();
    // The kernel locks the position for the length of a call, and a worker's may be waiting for the disk.
    if (ready_now([&] { return file.use_count() <= 2; })) {
        if (const std::size_t count = file->cache.read(file->descriptor.get(), buffer)) return count;
    }
    return offload([&] { return file->read_some(buffer); });
}

std::size_t File::write_some(std::string_view data) {
    return offload([file = share(), data] { return file->write_some(data); });
}

void File::write_all(std::string_view data) {
    offload([file = share(), data] { file->write_all(data); });
}

std::size_t File::read_at(std::uint64_t offset, std::span<char> buffer) {
    const auto file = share();
    checkpoint();
    std::size_t done = 0;
    if (std::in_range<off_t>(offset))
        done = file->cache.read(file->descriptor.get(), buffer, static_cast<off_t>(offset));
    if (done == buffer.size()) return done;
    return offload([&] {
        while (done < buffer.size()) {
            const std::size_t count = file->read_some(buffer.subspan(done), offset + done);
            if (count == 0) break;
            done += count;
        }
        return done;
    });
}

void File::write_at(std::uint64_t offset, std::string_view data) {
    offload([file = share(), offset, data] {
        // Linux would ignore the offset.
        if ((fcntl(file->descriptor.get(), F_GETFL) & O_APPEND) != 0) {
            detail::misuse("write_at cannot place data in a File opened to append; use Mode::update");
        }
        file->write_all(data, offset);
    });
}

std::uint64_t File::size() {
    return offload([file = share()] { return static_cast<std::uint64_t>(file->status().st_size); });
}

void File::sync() {
    offload([file = share()] { file->checked(fsync(file->descriptor.get()), "sync"); });
}

void File::close() {
    const auto file = std::exchange(file_, nullptr);
    if (file.use_count() != 1) return;
    const Shield shield;
    offload([&] { file->close(); });
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
    return offload([&](const std::stop_token& stop) {
        constexpr std::size_t least_room = 4096;
        constexpr std::size_t longest_step = std::size_t{4} << 20;
        const OpenFile file(path, File::Mode::read);
        const auto check = [&](std::size_t size) {
            if (size > limit) file.fail("read", EFBIG, fmt::format(", which has over {} bytes", limit));
        };
        // Only a hint: files grow, and those in /proc claim to be empty.
        const auto expected = static_cast<std::size_t>(file.status().st_size);
        check(expected);
        std::string content;
        content.reserve(expected + least_room);
        for (std::size_t done = 0;;) {
            if (stop.stop_requested()) throw Cancelled();
            if (done == content.size()) {
                content.resize(done + std::clamp(content.capacity() - done, least_room, longest_step));
            }
            const std::size_t count = file.read_some(std::span(content).subspan(done));
            check(done += count);
            if (count != 0) continue;
            content.resize(done);
            return content;
        }
    });
}

void write_file(const std::filesystem::path& path, std::string_view data) {
    offload([&] {
        OpenFile file(path, File::Mode::write);
        file.write_all(data);
        file.close();
    });
}

}  // namespace mayfly
