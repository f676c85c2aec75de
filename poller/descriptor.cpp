#include <mayfly/descriptor.hpp>

#include <unistd.h>

namespace mayfly {

Descriptor::~Descriptor() {
    // Linux releases the number even when close fails, so there is nothing to retry.
    if (fd_ >= 0) close(fd_);
}

}  // namespace mayfly
