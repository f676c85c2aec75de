#include <mayfly/buffered.hpp>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include <fmt/format.h>

#include <mayfly/cancel.hpp>

#include "scheduler.hpp"

namespace mayfly {
namespace {

constexpr auto npos = std::string_view::npos;

void check_delimiter(std::string_view delimiter) {
    if (delimiter.empty()) detail::misuse("a delimiter cannot be empty");
}

/// The first place at which a delimiter that is not in `bytes` could still begin.
std::size_t earliest_start(std::string_view bytes, std::string_view delimiter) {
    std::size_t start = bytes.size() - std::min(bytes.size(), delimiter.size() - 1);
    while (!delimiter.starts_with(bytes.substr(start))) ++start;
    return start;
}

void check_length(std::size_t length, std::size_t limit, std::string_view delimiter) {
    if (length > limit)
        throw TooLong(fmt::format("mayfly: no {:?} came within the limit of {} bytes", delimiter, limit));
}

}  // namespace

namespace detail {

/// One call of a reader or writer. A second would move the buffer from under a first that waits.
class ByteQueue::Call : Pinned {
public:
    // Inlined, GCC 12 takes `call_` for a dangling pointer.
    [[gnu::noinline]] explicit Call(ByteQueue& queue) : queue_(&queue) {
        running().check_cancelled();
        if (queue.call_ != nullptr)
            misuse("two routines use one BufferedReader or BufferedWriter at once; guard it with a Mutex");
        queue.call_ = this;
    }
    ~Call() {
        if (queue_ != nullptr) queue_->call_ = nullptr;
    }

    /// Makes a step that may let other routines run, and so destroy the queue.
    template <std::invocable Step>
    void wait_on(Step step) {
        if (!region_) region_.emplace(false);
        try {
            step();
        } catch (const Cancelled&) {
            if (!region_->alone_cancelled()) throw;
        }
        if (queue_ == nullptr)
            throw BrokenWait("mayfly: a BufferedReader or BufferedWriter was destroyed during this call");
    }

    /// Comes once the buffer alone can finish the call, since the stream may not outlast the yield.
    void share_thread() {
        if (!region_ && --here.slices_left <= 0) wait_on(checkpoint);
    }

    /// The queue is being destroyed.
    void interrupt() noexcept {
        inherited_block_ = std::move(std::exchange(queue_, nullptr)->block_);
        if (region_ && Scheduler::is_here_or_abort(region_->routine().scheduler)) region_->cancel();
    }

private:
    std::optional<Region> region_;      // from the first step that can wait
    ByteQueue* queue_;                  // null once it has been destroyed
    decltype(block_) inherited_block_;  // the stream may still be using it
};

ByteQueue::ByteQueue(std::size_t usual_capacity) : usual_capacity_(usual_capacity) {
    if (usual_capacity == 0) misuse("a buffer's capacity cannot be zero");
}

ByteQueue::~ByteQueue() {
    if (call_ != nullptr) call_->interrupt();
}

// NOLINTBEGIN(*-no-malloc): `realloc` can grow a large block without copying it
void ByteQueue::Free::operator()(char* block) const noexcept { std::free(block); }

void ByteQueue::make_room(std::size_t least) {
    const std::size_t held = end_ - begin_;
    if (begin_ != 0) std::memmove(block_.get(), block_.get() + begin_, held);
    begin_ = 0;
    end_ = held;
    // Sliding must free as much as it moves, or a long record would be copied again and again.
    const std::size_t capacity = std::max(usual_capacity_, held + std::max(least, held));
    if (capacity <= capacity_) return;
    char* old = block_.release();
    auto* grown = static_cast<char*>(std::realloc(old, capacity));
    block_.reset(grown != nullptr ? grown : old);
    if (grown == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
}
// NOLINTEND(*-no-malloc)

std::span<char> ByteQueue::room(std::size_t least) {
    if (begin_ == end_) begin_ = end_ = 0;
    if (capacity_ - end_ < least) make_room(least);
    return {block_.get() + end_, capacity_ - end_};
}

void ByteQueue::trim() noexcept {
    if (begin_ != end_ || capacity_ <= usual_capacity_) return;
    block_.reset();
    begin_ = end_ = capacity_ = 0;
}

}  // namespace detail

void BufferedWriter::write_all(std::string_view data) {
    Call call(queue_);
    if (buffered().size() + data.size() > queue_.usual_capacity()) drain(call);
    call.share_thread();
    queue_.add(data.copy(queue_.room(data.size()).data(), data.size()));
}

void BufferedWriter::flush() {
    Call call(queue_);
    drain(call);
    call.share_thread();
}

void BufferedWriter::drain(Call& call) {
    for (std::size_t count = 0; !buffered().empty();) {
        call.wait_on([&] { count = write_(stream_, buffered()); });
        queue_.drop(count);
    }
    queue_.trim();
}

bool BufferedReader::fill(Call& call) {
    if (tied_ != nullptr && !tied_->buffered().empty()) call.wait_on([this] { tied_->flush(); });
    std::size_t count = 0;
    call.wait_on([&] { count = read_(stream_, queue_.room(1)); });
    queue_.add(count);
    return count != 0;
}

std::size_t BufferedReader::find(Call& call, std::string_view delimiter, std::size_t limit,
                                 bool allow_return) {
    for (std::size_t from = 0;;) {
        const std::string_view bytes = buffered();
        const std::size_t found = bytes.find(delimiter, from);
        from = found != npos ? found : earliest_start(bytes, delimiter);
        const bool after_return = allow_return && bytes.substr(0, from).ends_with('\r');
        check_length(after_return ? from - 1 : from, limit, delimiter);
        if (found != npos || !fill(call)) return found;
    }
}

std::string BufferedReader::take(Call& call, std::size_t count, std::size_t dropped_after) {
    call.share_thread();
    std::string taken(buffered().substr(0, count));
    queue_.drop(count + dropped_after);
    queue_.trim();
    return taken;
}

std::optional<std::string> BufferedReader::read_line(std::size_t limit) {
    Call call(queue_);
    if (const std::size_t end = find(call, "\n", limit, true); end != npos)
        return buffered().substr(0, end).ends_with('\r') ? take(call, end - 1, 2) : take(call, end, 1);
    if (buffered().empty()) return std::nullopt;
    check_length(buffered().size(), limit, "\n");
    return take(call, buffered().size(), 0);
}

std::optional<std::string> BufferedReader::read_until(std::string_view delimiter, std::size_t limit) {
    check_delimiter(delimiter);
    Call call(queue_);
    if (const std::size_t end = find(call, delimiter, limit, false); end != npos)
        return take(call, end, delimiter.size());
    if (buffered().empty()) return std::nullopt;
    throw EndOfStream(fmt::format("mayfly: cannot read up to {:?}: the stream ended after {} bytes",
                                  delimiter, buffered().size()));
}

std::string BufferedReader::read_exact(std::size_t count) {
    Call call(queue_);
    while (buffered().size() < count) {
        if (!fill(call)) detail::throw_end_of_stream("the stream", buffered().size(), count);
    }
    return take(call, count, 0);
}

std::size_t BufferedReader::read_some(std::span<char> buffer) {
    Call call(queue_);
    if (buffer.empty() || (buffered().empty() && !fill(call))) return 0;
    call.share_thread();
    const std::size_t count = buffered().copy(buffer.data(), buffer.size());
    queue_.drop(count);
    queue_.trim();
    return count;
}

bool BufferedReader::skip_until(std::string_view delimiter) {
    check_delimiter(delimiter);
    Call call(queue_);
    std::size_t found = 0;
    while ((found = buffered().find(delimiter)) == npos) {
        queue_.drop(earliest_start(buffered(), delimiter));
        if (!fill(call)) break;
    }
    call.share_thread();
    queue_.drop(found != npos ? found + delimiter.size() : buffered().size());
    queue_.trim();
    return found != npos;
}

}  // namespace mayfly
