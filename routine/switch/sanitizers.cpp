#include "switch/sanitizers.hpp"

#include <utility>

#include "switch/switch.hpp"

// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): the sanitizers' own names
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, void** old_bottom,
                                                   std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
[[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* fake_stack, void* address, void** begin, void** end);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

namespace mayfly::detail {
namespace {

bool has_asan() { return &__sanitizer_start_switch_fiber != nullptr; }
bool has_tsan() { return &__tsan_switch_to_fiber != nullptr; }

// Reads red zones on purpose, and word by word so that it does not become an intercepted memcpy.
[[gnu::no_sanitize_address, gnu::noinline]] void* peek(void* const volatile* word) { return *word; }

void append_words(std::vector<void*>& words, void* begin, void* end) {
    for (auto* word = static_cast<void**>(begin); word < static_cast<void**>(end); ++word)
        words.push_back(peek(word));
}

}  // namespace

bool Sanitizers::present() noexcept { return has_asan() || has_tsan(); }

Sanitizers::Sanitizers(Stack& thread) noexcept : thread_(thread) {
    if (has_tsan()) thread.tsan_fiber = __tsan_get_current_fiber();
}

void Sanitizers::starting(Stack& stack) noexcept {
    stack.asan_fake_stack = nullptr;
    if (has_tsan()) stack.tsan_fiber = __tsan_create_fiber(0);
}

void Sanitizers::ending(Stack& stack) noexcept {
    ended_fiber_ = stack.tsan_fiber;
    ended_bounds_ = bounds(stack);
}

[[gnu::no_sanitize_address]] void Sanitizers::switch_stacks(Stack* from, void** save_to, Stack& to,
                                                            void* continue_from) noexcept {
    if (has_asan()) {
        if (from == nullptr) {
            // The frames that ended the routine never return, so their red zones would outlive them.
            auto* frame = static_cast<std::byte*>(__builtin_frame_address(0));
            __asan_unpoison_memory_region(frame, ended_bounds_.data() + ended_bounds_.size() - frame);
        }
        __sanitizer_start_switch_fiber(from != nullptr ? &from->asan_fake_stack : nullptr, bounds(to).data(),
                                       bounds(to).size());
    }
    if (has_tsan()) __tsan_switch_to_fiber(to.tsan_fiber, 0);
    mayfly_switch(save_to, continue_from);
    arrived(*from);  // NOLINT(clang-analyzer-core.*): an ended routine never gets here
}

[[gnu::no_sanitize_address]] void Sanitizers::arrived(Stack& stack) noexcept {
    if (has_asan()) {
        void* bottom = nullptr;
        std::size_t size = 0;
        __sanitizer_finish_switch_fiber(stack.asan_fake_stack, &bottom, &size);
        // A thread's first switch leaves its own stack.
        if (thread_bounds_.empty()) thread_bounds_ = {static_cast<std::byte*>(bottom), size};
    }
    if (has_tsan() && ended_fiber_ != nullptr) __tsan_destroy_fiber(std::exchange(ended_fiber_, nullptr));
}

std::vector<void*> Sanitizers::copy_for_leak_check(const Stack& stack, void* stack_pointer) const {
    std::vector<void*> words;
    if (!has_asan()) return words;
    append_words(words, stack_pointer, bounds(stack).data() + bounds(stack).size());
    for (std::size_t i = 0, on_stack = words.size(); i < on_stack; ++i) {
        void* begin = nullptr;
        void* end = nullptr;
        if (__asan_addr_is_in_fake_stack(stack.asan_fake_stack, words[i], &begin, &end) != nullptr) {
            append_words(words, begin, end);
        }
    }
    return words;
}

std::span<std::byte> Sanitizers::bounds(const Stack& stack) const noexcept {
    return &stack == &thread_ ? thread_bounds_ : stack.slab->memory_of(stack);
}

}  // namespace mayfly::detail
