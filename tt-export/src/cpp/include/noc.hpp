// What readers and writers derive: NoC addresses from logical cores, and the counts and corners of a multicast.

#pragma once

#include "api/dataflow/dataflow_api.h"
#include "pages.hpp"

namespace ttk {

// The logical cores x0..x1 by y0..y1, ends excluded. It may be empty.
struct Cores {
    uint32_t x0, x1, y0, y1;

    constexpr Cores(uint32_t x0, uint32_t x1, uint32_t y0, uint32_t y1) : x0(x0), x1(x1), y0(y0), y1(y1) {}
    static constexpr Cores row(uint32_t y, uint32_t x0, uint32_t x1) { return {x0, x1, y, y + 1}; }
    static constexpr Cores column(uint32_t x, uint32_t y0, uint32_t y1) { return {x, x + 1, y0, y1}; }

    bool has_this_core() const {
        const uint32_t x = get_absolute_logical_x(), y = get_absolute_logical_y();
        return x0 <= x && x < x1 && y0 <= y && y < y1;
    }

    // The number of cores other than this one.
    uint32_t others() const { return saturating_mul(distance(x0, x1), distance(y0, y1)) - has_this_core(); }
};

inline uint64_t local(uint32_t address, uint8_t noc = noc_index) {
    return get_noc_addr(my_x[noc], my_y[noc], address, noc);
}

// The NoC coordinates of the logical columns and rows. The host asks the device for them, so harvesting does not matter.
class Grid {
public:
    // Where the two tables start among the common run-time arguments.
    constexpr Grid(uint32_t columns_at, uint32_t rows_at) : columns_(columns_at), rows_(rows_at) {}

    uint64_t address(uint32_t x, uint32_t y, uint32_t address, uint8_t noc = noc_index) const {
        return get_noc_addr(column(x), row(y), address, noc);
    }

    // Writes to the same address on the other cores.
    void multicast(uint32_t from, Cores cores, uint32_t bytes, uint8_t noc = noc_index) const {
        to_others(from, from, cores, bytes, false, noc);
    }

    // The same, keeping the path for the next multicast.
    void multicast_linked(uint32_t from, Cores cores, uint32_t bytes, uint8_t noc = noc_index) const {
        to_others(from, from, cores, bytes, true, noc);
    }

    // Sets a semaphore on the other cores. It shares the data's command buffer, so it cannot pass the data.
    void multicast_set(uint32_t from, uint32_t semaphore, Cores cores, uint8_t noc = noc_index) const {
        to_others(from, semaphore, cores, sizeof(uint32_t), false, noc);
    }

    // Writes to `to` on all the cores, this one too if it is among them.
    void multicast_into(uint32_t from, uint32_t to, Cores cores, uint32_t bytes, uint8_t noc = noc_index) const {
        to_all(from, to, cores, bytes, false, noc);
    }

    // The same, keeping the path for the next multicast.
    void multicast_into_linked(uint32_t from, uint32_t to, Cores cores, uint32_t bytes, uint8_t noc = noc_index) const {
        to_all(from, to, cores, bytes, true, noc);
    }

    // Sets a semaphore on all the cores, this one too if it is among them.
    void multicast_set_all(uint32_t from, uint32_t semaphore, Cores cores, uint8_t noc = noc_index) const {
        to_all(from, semaphore, cores, sizeof(uint32_t), false, noc);
    }

private:
    uint32_t column(uint32_t x) const { return get_common_arg_val<uint32_t>(columns_ + x); }
    uint32_t row(uint32_t y) const { return get_common_arg_val<uint32_t>(rows_ + y); }

    // NoC 1 runs the other way, so it starts at the far corner.
    uint64_t cover(Cores cores, uint32_t address, uint8_t noc) const {
        const uint32_t left = column(cores.x0), right = column(cores.x1 - 1);
        const uint32_t top = row(cores.y0), bottom = row(cores.y1 - 1);
        return noc == 0 ? get_noc_multicast_addr(left, top, right, bottom, address, noc)
                        : get_noc_multicast_addr(right, bottom, left, top, address, noc);
    }

    void to_others(uint32_t from, uint32_t to, Cores cores, uint32_t bytes, bool linked, uint8_t noc) const {
        if (const uint32_t others = cores.others(); others > 0) {
            noc_async_write_multicast(from, cover(cores, to, noc), bytes, others, linked, noc);
        }
    }

    void to_all(uint32_t from, uint32_t to, Cores cores, uint32_t bytes, bool linked, uint8_t noc) const {
        if (!cores.has_this_core()) {
            to_others(from, to, cores, bytes, linked, noc);
        } else if (cores.others() == 0) {
            noc_async_write(from, local(to, noc), bytes, noc);  // A loopback to this core alone may hang.
        } else {
            noc_async_write_multicast_loopback_src(from, cover(cores, to, noc), bytes, cores.others() + 1, linked, noc);
        }
    }

    uint32_t columns_, rows_;
};

inline volatile tt_l1_ptr uint32_t* semaphore(uint32_t id) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(id));
}

// The id that `get_semaphore` takes to the address of a global semaphore.
inline uint32_t semaphore_at(uint32_t address) { return (address - get_semaphore(0)) / L1_ALIGNMENT; }

// The load is over before the kernel goes on, and so before it lets another core change the value.
inline uint32_t load_semaphore(uint32_t id) { return consume(load<uint32_t>(get_semaphore(id), 0)); }

// Waits until `len` bits of a semaphore, from bit `first`, are at least `value`.
inline void wait_field(uint32_t id, uint32_t first, uint32_t len, uint32_t value) {
    const uint64_t mask = ((uint64_t{1} << len) - 1) << first, least = uint64_t{value} << first;
    while ((load<uint32_t>(get_semaphore(id), 0) & mask) < least) {
    }
}

inline void set_read_state(uint64_t from, uint32_t bytes, uint8_t noc = noc_index, uint32_t vc = NOC_UNICAST_WRITE_VC) {
    noc_async_read_one_packet_set_state</*use_vc=*/true>(from, bytes, vc, noc);
}

inline void read_with_state(uint32_t from, uint32_t to, uint8_t noc = noc_index) {
    noc_async_read_one_packet_with_state(from, to, /*vc=*/0, noc);
}

// Where a kernel has a NoC to itself, Metalium's read ignores its `vc`, and takes the channel of the last state.
inline void read_on_channel(uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc, uint32_t vc) {
    set_read_state(from, L1_ALIGNMENT, noc, vc);
    noc_async_read(from, to, bytes, noc, vc);
}

// That channel would outlast the kernel, so this puts the usual one back when the kernel ends.
struct RestoresReadChannel {
    ~RestoresReadChannel() { set_read_state(local(MEM_ZEROS_BASE), L1_ALIGNMENT); }
};

// The address of a word that holds `value`, for a remote set to send. Each processor has one for each NoC in the buffer
// `cb`, and changes it only after the earlier sets have left.
inline uint32_t stage(uint32_t cb, uint32_t value, uint8_t noc = noc_index) {
    const uint32_t address = get_write_ptr(cb) + (2 * PROCESSOR_INDEX + noc) * L1_ALIGNMENT;
    while (load<uint32_t>(address, 0) != value) {
        noc_async_writes_flushed(noc);
        store<uint32_t>(address, 0, value);
    }
    return address;
}

// Waits until this processor's stores have reached L1. Four more push them out of its queue, and a load follows them.
inline void settle_stores() {
    [[maybe_unused]] volatile uint32_t spare;
    for (uint32_t filler = 0; filler < 4; ++filler) {
        spare = filler;
    }
    consume(load<uint32_t>(MEM_ZEROS_BASE, 0));
}

// Starts filling with zeros, by reading those that the firmware keeps.
inline void zero(uint32_t address, uint32_t bytes, uint8_t noc = noc_index) {
    while (bytes > 0) {
        const uint32_t skew = address % L1_ALIGNMENT;  // The two ends of a read must be aligned alike.
        const uint32_t chunk = std::min<uint32_t>(bytes, MEM_ZEROS_SIZE - skew);
        noc_async_read(local(MEM_ZEROS_BASE + skew, noc), address, chunk, noc);
        address += chunk;
        bytes -= chunk;
    }
}

// A transaction id counts its packets in eight bits, so leave room for those of the next transfer: at most 183, for all
// of L1. Transfers without an id go out under 0, whose count is therefore of no use.
inline void wait_for_room(uint32_t id, uint8_t noc) {
    while (NOC_STATUS_READ_REG(noc, NIU_MST_REQS_OUTSTANDING_ID(id)) > 64) {
    }
}

inline void tag_reads(uint32_t id, uint8_t noc = noc_index) {
    wait_for_room(id, noc);
    noc_async_read_set_trid(id, noc);
}

inline void tag_writes(uint32_t id, uint8_t noc = noc_index) {
    wait_for_room(id, noc);
    noc_async_write_set_trid(id, noc);
}

}  // namespace ttk
