#pragma once

#include <string_view>

#include <mayfly/descriptor.hpp>
#include <mayfly/stream.hpp>

namespace mayfly {

/// A stream over a pipe, a FIFO, a terminal or any other descriptor that is read and written in order. Its
/// flags are left as found, blocking or not, since other processes may share them. A regular file is served
/// by `offload`.
class PipeStream : public DescriptorStream {
public:
    /// An empty stream, to be assigned to.
    PipeStream() = default;
    /// Errors call it `name`, or else by its number. Never waits.
    explicit PipeStream(Descriptor descriptor, std::string_view name = {});
};

/// What is written to `writer` comes out of `reader`.
struct Pipe {
    PipeStream reader;
    PipeStream writer;
};

/// Both ends are close-on-exec, and look blocking to a process that is given one. Never waits.
[[nodiscard]] Pipe make_pipe();

/// These are streams over duplicates of descriptors 0, 1 and 2, so closing one leaves the process's own open.
/// They bypass the buffers of stdio and iostreams. Making one never waits.
[[nodiscard]] PipeStream standard_input();
[[nodiscard]] PipeStream standard_output();
[[nodiscard]] PipeStream standard_error();

}  // namespace mayfly
