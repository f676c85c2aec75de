#include <mayfly/stream.hpp>

#include <array>

#include <fmt/format.h>

#include "stream_watch.hpp"

namespace mayfly {
namespace {

iovec vector_of(std::string_view data) { return {const_cast<char*>(data.data()), data.size()}; }

/// A call with no bytes to move begins like any other. A system call might not be as harmless: an empty write
/// is a record or an end of file to some devices.
std::size_t move_nothing(const detail::StreamWatch& watch, const char* action) {
    checkpoint();
    if (watch.fd() < 0) watch.fail(EBADF, action);
    return 0;
}

std::size_t write_piece(detail::StreamWatch& watch, std::string_view data) {
    if (data.empty()) return move_nothing(watch, "write to");
    iovec piece = vector_of(data);
    return watch.write({&piece, 1});
}

void check_progress(std::size_t done, std::size_t size) {
    if (done > size) detail::misuse("the count of bytes done is past the end of the data; start it at 0");
}

}  // namespace

void detail::throw_end_of_stream(std::string_view name, std::size_t got, std::size_t wanted) {
    throw EndOfStream(
        fmt::format("mayfly: cannot read from {}: it ended after {} of {} bytes", name, got, wanted));
}

DescriptorStream::DescriptorStream(std::shared_ptr<detail::StreamWatch> watch) noexcept
    : WatchedDescriptor(std::move(watch)) {}

std::shared_ptr<detail::StreamWatch> DescriptorStream::stream() const {
    return std::static_pointer_cast<detail::StreamWatch>(share());
}

std::size_t DescriptorStream::read_some(std::span<char> buffer) {
    return buffer.empty() ? move_nothing(*stream(), "read from") : stream()->read(buffer);
}

void DescriptorStream::read_exact(std::span<char> buffer, std::size_t& done) {
    check_progress(done, buffer.size());
    const auto watch = stream();
    if (done == buffer.size()) move_nothing(*watch, "read from");
    while (done < buffer.size()) {
        const std::size_t count = watch->read(buffer.subspan(done));
        if (count == 0) detail::throw_end_of_stream(watch->name(), done, buffer.size());
        done += count;
    }
}

std::size_t DescriptorStream::write_some(std::string_view data) { return write_piece(*stream(), data); }

void DescriptorStream::write_all(std::string_view data, std::size_t& done) {
    check_progress(done, data.size());
    const auto watch = stream();
    do {
        done += write_piece(*watch, data.substr(done));
    } while (done < data.size());
}

void DescriptorStream::write_all(std::span<const std::string_view> pieces, std::size_t& done) {
    const auto watch = stream();
    std::array<iovec, 64> batch{};
    const std::size_t done_before = done;
    for (std::size_t skip = done;;) {
        for (; !pieces.empty() && skip >= pieces.front().size(); pieces = pieces.subspan(1)) {
            skip -= pieces.front().size();
        }
        if (pieces.empty()) {
            check_progress(skip, 0);
            if (done == done_before) move_nothing(*watch, "write to");
            return;
        }
        const std::size_t count = std::min(pieces.size(), batch.size());
        for (std::size_t i = 0; i < count; ++i) batch[i] = vector_of(pieces[i].substr(i == 0 ? skip : 0));
        const std::size_t written = watch->write({batch.data(), count});
        done += written;
        skip += written;
    }
}

}  // namespace mayfly
