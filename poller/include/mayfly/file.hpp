#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace mayfly {
namespace detail {
struct OpenFile;
}

/// A file whose calls run through `offload`, since epoll cannot wait for a disk; small reads that the page
/// cache can serve need no worker. A cancel withdraws a call that has not started; one that has is completed.
/// Failures throw `std::system_error` with the operation and the path. It may be moved or destroyed while
/// calls wait on it.
class File {
public:
    enum class Mode : std::uint8_t {
        read,
        write,   ///< created, or emptied
        append,  ///< created if missing; every write goes to the end
        update,  ///< read and write; created if missing
    };

    /// A closed file, to be assigned to.
    File() = default;
    /// Waits while it opens the file. FIFOs and terminals are refused: they could hold a worker for ever.
    explicit File(const std::filesystem::path& path, Mode mode = Mode::read);
    File(File&&) noexcept = default;
    File& operator=(File&&) noexcept = default;
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() = default;

    /// Waits for bytes from the current position, and returns the count: 0 at the end.
    [[nodiscard]] std::size_t read_some(std::span<char> buffer);
    /// Waits for one write at the current position, and returns the count.
    [[nodiscard]] std::size_t write_some(std::string_view data);
    /// Waits until all the data is written.
    void write_all(std::string_view data);

    /// Waits until the buffer is full or the file ends, and returns the count. The position stays.
    [[nodiscard]] std::size_t read_at(std::uint64_t offset, std::span<char> buffer);
    /// Waits until all the data is written. The position stays.
    void write_at(std::uint64_t offset, std::string_view data);

    /// Waits for the length in bytes.
    [[nodiscard]] std::uint64_t size();
    /// Waits until what was written is on the device.
    void sync();

    /// Waits, shielded, while it closes the file, and reports errors that the destructor cannot. Calls that
    /// are under way keep it open until they end. Closing again does nothing.
    void close();
    /// Never waits.
    [[nodiscard]] bool is_open() const noexcept { return file_ != nullptr; }

private:
    [[nodiscard]] std::shared_ptr<const detail::OpenFile> share() const;

    std::shared_ptr<detail::OpenFile> file_;
};

/// Waits for a file's whole content. One longer than `limit` throws `std::system_error` with `EFBIG`. A
/// cancel stops it part-way.
[[nodiscard]] std::string read_file(const std::filesystem::path& path,
                                    std::size_t limit = std::size_t{1} << 30);

/// Waits while it creates or replaces a file. A cancel either leaves the file untouched or lets it finish.
void write_file(const std::filesystem::path& path, std::string_view data);

}  // namespace mayfly
