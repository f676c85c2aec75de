#include "diagnostics/throw_site.hpp"

#include <unwind.h>

#include <array>
#include <cstring>
#include <typeinfo>

#include <mayfly/errors.hpp>

#include "diagnostics/unwind.hpp"
#include "extras.hpp"

namespace mayfly::detail {
namespace {

/// The Itanium ABI's header of a thrown C++ exception.
struct ExceptionHeader {
    const std::type_info* type;
    std::array<void*, 4> handlers_and_next;
    std::array<int, 2> handler_state;
    std::array<void*, 4> search_results;
    _Unwind_Exception unwind;
};

constexpr _Unwind_Exception_Class thrown = 0x474e5543432b2b00;  // "GNUCC++\0"
constexpr _Unwind_Exception_Class from_exception_ptr = thrown + 1;

const void* identity(const std::exception_ptr& error) {
    const void* object = nullptr;
    std::memcpy(static_cast<void*>(&object), static_cast<const void*>(&error), sizeof object);
    return object;
}

bool is_cancelled(_Unwind_Exception_Class kind, const _Unwind_Exception* exception) {
    return kind == thrown &&
           *(reinterpret_cast<const ExceptionHeader*>(exception + 1) - 1)->type == typeid(Cancelled);
}

[[gnu::noinline]] void note_site(Control& routine, bool rethrown) noexcept try {
    Capture capture;
    capture.from_here();
    Extras& extras = Extras::of(routine);
    extras.throw_site = capture.backtrace();
    if (!rethrown) extras.inherited_error = nullptr;
} catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the report does without
}

}  // namespace

void keep_throw_site(Control& routine) noexcept {
    Extras* extras = routine.extras;
    if (extras != nullptr && std::exchange(extras->inherited_error, nullptr) == identity(routine.error)) {
        extras->throw_site = std::move(extras->inherited_site);
    }
}

void hold_throw_site(Control& routine, const std::exception_ptr& error) noexcept {
    Extras* extras = routine.extras;
    if (extras != nullptr && std::exchange(extras->inherited_error, identity(error)) != identity(error)) {
        extras->inherited_site = std::move(extras->throw_site);
    }
}

void pass_throw_site(const Control& failed, Control& heir) noexcept try {
    if (failed.extras == nullptr || failed.error == nullptr || heir.kind == Kind::thread) return;
    Extras& extras = Extras::of(heir);
    extras.inherited_site = failed.extras->throw_site;
    extras.inherited_error = identity(failed.error);
} catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the report shows the rethrow
}

}  // namespace mayfly::detail

extern "C" {

// NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming): the C++ runtime's name
_Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class, _Unwind_Exception*,
                                         _Unwind_Context*);

[[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code
mayfly_personality(  // NOLINT(*-internal-linkage)
    int version, _Unwind_Action actions, _Unwind_Exception_Class kind, _Unwind_Exception* exception,
    _Unwind_Context* context) {
    using namespace mayfly::detail;
    Control* routine = here.running;
    if ((actions & _UA_SEARCH_PHASE) != 0 && routine != nullptr &&
        !(routine->cancel_requested && is_cancelled(kind, exception))) {
        note_site(*routine, kind == from_exception_ptr);
    }
    return __gxx_personality_v0(version, actions, kind, exception, context);
}
}
