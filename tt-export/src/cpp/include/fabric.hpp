// TT-Fabric: a kernel's connections to the routers of its chip, and the packets that it sends through them.

#pragma once

#include "noc.hpp"
#include "tt_metal/fabric/hw/inc/linear/api.h"
#include "tt_metal/fabric/hw/inc/packet_header_pool.h"

namespace ttk {

// The chips that a packet is for.
struct Route {
    enum Kind : uint32_t { Rectangle, Hops, Sparse };

    uint32_t kind, operands[6];

    // A rectangle has two corners, each a mesh, a row and a column. Hops have a start and an end, and sparse has a mask.
    constexpr Route(
        uint32_t kind, uint32_t a = 0, uint32_t b = 0, uint32_t c = 0, uint32_t d = 0, uint32_t e = 0, uint32_t f = 0) :
        kind(kind), operands{a, b, c, d, e, f} {}

    // Whether it names the chip at this row and column, which is `hop` hops along the connection.
    bool has(uint32_t hop, uint32_t row, uint32_t column) const {
        const auto is_between = [](uint32_t at, uint32_t a, uint32_t b) { return std::min(a, b) <= at && at <= std::max(a, b); };
        switch (kind) {
            case Hops: return operands[0] <= hop && hop < operands[1];
            case Sparse: return hop <= 32 && (operands[0] >> (hop - 1) & 1) != 0;
            default: return is_between(row, operands[1], operands[4]) && is_between(column, operands[2], operands[5]);
        }
    }
};

enum Side : uint32_t { North, East, South, West };

// A router of this chip.
struct Channel {
    uint32_t side, plane;
};

// The six compile-time arguments from `first` say where the chip is. The per-core arguments from `links_at` are
// Metalium's for each plane of each side that has a neighbour.
template <uint32_t first, uint32_t links_at>
class Fabric {
public:
    Fabric() : header_(PacketHeaderPool::allocate_header()) {}

    // A `side` past the last stands for the first hop to a chip.
    static Channel channel(uint32_t side, uint32_t plane, uint32_t to_row = 0, uint32_t to_column = 0) {
        if (side <= West) {
            return {side, plane};
        } else if (to_row != row) {
            return {goes_forward(row, to_row, rows, rows_wrap) ? South : North, plane};
        }
        return {goes_forward(column, to_column, columns, columns_wrap) ? East : West, plane};
    }

    template <uint8_t noc = noc_index>
    [[gnu::noinline]] void connect(Channel channel) {
        size_t at = links_at + link_words * index(channel);
        Link& link = links_[index(channel)];
        link = Link::build_from_args<ProgrammableCoreType::TENSIX>(at);
        link.open<false, false, noc>();
    }

    template <uint8_t noc = noc_index>
    [[gnu::noinline]] void close(Channel channel) {
        Link& link = links_[index(channel)];
        // The router answers here. All the kernel's connections share this word, since each close waits for its answer.
        *link.worker_teardown_addr = 0;
        settle_stores();
        link.close<false, noc>();
    }

    // In all of these, `to` and `semaphore` are addresses on NoC 1, which is the one that routers write with.
    [[gnu::noinline]] void write(Channel channel, const Route& route, uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc = noc_index) {
        if (bytes > 0) {
            free_header()->to_noc_unicast_write(tt::tt_fabric::NocUnicastCommandHeader{in_packet(to)}, bytes);
            send(channel, route, from, bytes, noc);
        }
    }

    // The pages are `stride` bytes apart. A payload has no gaps, so parts of pages take a packet each.
    [[gnu::noinline]] void scatter(
        Channel channel, const Route& route, uint32_t from, std::initializer_list<uint64_t> to, uint32_t bytes, uint32_t stride, uint8_t noc = noc_index) {
        uint64_t addresses[4] = {};
        uint8_t count = 0;
        for (const uint64_t address : to) {
            if (bytes != stride) {
                write(channel, route, from + count * stride, address, bytes, noc);
            }
            addresses[count++] = in_packet(address);
        }
        if (bytes == stride) {
            const uint16_t size = bytes, sizes[3] = {size, size, size};
            const tt::tt_fabric::NocUnicastScatterCommandHeader command(addresses, sizes, count);
            free_header()->to_noc_unicast_scatter_write(command, count * bytes);
            send(channel, route, from, count * bytes, noc);
        }
    }

    [[gnu::noinline]] void increment(Channel channel, const Route& route, uint64_t semaphore, uint32_t amount, bool flush, uint8_t noc = noc_index) {
        const tt::tt_fabric::NocUnicastAtomicIncCommandHeader command(in_packet(semaphore), amount, flush);
        free_header()->to_noc_unicast_atomic_inc(command);
        send(channel, route, 0, 0, noc);
    }

    [[gnu::noinline]] void write_then_increment(
        Channel channel, const Route& route, uint32_t from, uint64_t to, uint32_t bytes, uint64_t semaphore, uint32_t amount, bool flush, uint8_t noc = noc_index) {
        if (bytes == 0) {
            return increment(channel, route, semaphore, amount, flush, noc);
        }
        const tt::tt_fabric::NocUnicastAtomicIncFusedCommandHeader command(in_packet(to), in_packet(semaphore), amount, flush);
        free_header()->to_noc_fused_unicast_write_atomic_inc(command, bytes);
        send(channel, route, from, bytes, noc);
    }

private:
    using Link = tt::tt_fabric::WorkerToFabricEdmSender;

    static constexpr uint32_t link_words = 3;
    static constexpr uint32_t row = get_compile_time_arg_val(first), column = get_compile_time_arg_val(first + 1);
    static constexpr uint32_t rows = get_compile_time_arg_val(first + 2), columns = get_compile_time_arg_val(first + 3);
    static constexpr uint32_t planes = get_compile_time_arg_val(first + 4);
    // A bit for each side that has a neighbour. The two after those say whether the columns and the rows are rings.
    static constexpr uint32_t cabling = get_compile_time_arg_val(first + 5), sides = cabling & 15;
    static constexpr bool rows_wrap = (cabling & 16) != 0, columns_wrap = (cabling & 32) != 0;

    // The shorter way. Half way round a ring goes forward.
    static bool goes_forward(uint32_t from, uint32_t to, uint32_t size, bool wraps) {
        return wraps ? 2 * ((to + size - from) % size) <= size : to > from;
    }

    static uint32_t index(Channel channel) {
        const uint32_t earlier = sides & ((1 << channel.side) - 1);
        return ((earlier & 1) + (earlier >> 1 & 1) + (earlier >> 2)) * planes + channel.plane;
    }

    // A header takes NoC 0's coordinates, and Wormhole's DRAM has other ones on NoC 1.
    static uint64_t in_packet(uint64_t address) {
#ifdef ARCH_WORMHOLE
        const auto [place, offset] = get_noc_address_components(address);
        return safe_get_noc_addr(place.x, place.y, offset, tt::tt_fabric::edm_to_local_chip_noc);
#else
        return address;
#endif
    }

    // The header, once the last packet has left.
    volatile PACKET_HEADER_TYPE* free_header() const {
        noc_async_writes_flushed(last_noc_);
        return header_;
    }

    [[gnu::noinline]] void post(Channel channel, uint32_t from, uint32_t bytes, uint8_t noc) {
        Link& link = links_[index(channel)];
        settle_stores();  // those to the header, and any to the payload
        link.wait_for_empty_write_slot();
        if (bytes > 0) {
            link.send_payload_without_header_non_blocking_from_address(from, bytes, noc);
        }
        link.send_payload_flush_non_blocking_from_address(reinterpret_cast<uint32_t>(header_), sizeof(PACKET_HEADER_TYPE), noc);
        last_noc_ = noc;
    }

    // The row and column of the chip `hop` hops along a side.
    static std::pair<uint32_t, uint32_t> chip_at(uint32_t side, uint32_t hop) {
        const uint32_t down = side == South ? hop : side == North ? rows - hop : 0;
        const uint32_t across = side == East ? hop : side == West ? columns - hop : 0;
        return {(row + down) % rows, (column + across) % columns};
    }

    // The number of other chips along a side.
    static uint32_t hops_along(uint32_t side) {
        if (side == North || side == South) {
            return rows_wrap ? rows - 1 : side == North ? row : rows - 1 - row;
        }
        return columns_wrap ? columns - 1 : side == West ? column : columns - 1 - column;
    }

#ifdef FABRIC_2D
    static const tt_l1_ptr auto& tables() { return *reinterpret_cast<tt_l1_ptr tt::tt_fabric::routing_l1_info_t*>(ROUTING_TABLE_BASE); }

    // Metalium numbers the chips row by row, in a mesh of which this one may be a part.
    static uint16_t number_of(std::pair<uint32_t, uint32_t> chip) {
        return tables().my_device_id + (chip.first - row) * tables().mesh_x_size + (chip.second - column);
    }

    // A line from the neighbour on is one packet. Any other route is one for each chip.
    [[gnu::noinline]] void send(Channel channel, const Route& route, uint32_t from, uint32_t bytes, uint8_t noc) {
        const uint32_t side = channel.side;
        const auto send_to = [&](std::pair<uint32_t, uint32_t> chip) {
            tt::tt_fabric::fabric_set_unicast_route(free_header(), number_of(chip), tables().my_mesh_id);
            post(channel, from, bytes, noc);
        };
        if (route.kind == Route::Rectangle) {
            for (uint32_t at = 0; at < rows * columns; ++at) {
                if (at != row * columns + column && route.has(0, at / columns, at % columns)) {
                    send_to({at / columns, at % columns});
                }
            }
        } else if (route.operands[0] == 1 && route.operands[1] > 1) {
            const auto along = [&](Side it) { return it == side ? route.operands[1] - 1 : 0; };
            tt::tt_fabric::fabric_set_mcast_route(
                free_header(), number_of(chip_at(side, 1)), tables().my_mesh_id, along(East), along(West), along(North), along(South));
            post(channel, from, bytes, noc);
        } else {
            for (uint32_t hop = route.operands[0]; hop < route.operands[1]; ++hop) {
                send_to(chip_at(side, hop));
            }
        }
    }
#else
    // Each run of neighbouring chips that the route has is one packet.
    [[gnu::noinline]] void send(Channel channel, const Route& route, uint32_t from, uint32_t bytes, uint8_t noc) {
        const auto send_to = [&](uint32_t start, uint32_t end) {
            if (start < end) {
                free_header()->to_chip_multicast({static_cast<uint8_t>(start), static_cast<uint8_t>(end - start)});
                post(channel, from, bytes, noc);
            }
        };
        if (route.kind == Route::Hops) {
            return send_to(route.operands[0], route.operands[1]);
        }
        const uint32_t end = hops_along(channel.side) + 1;
        uint32_t start = 1;
        for (uint32_t hop = 1; hop <= end; ++hop) {
            const auto [at_row, at_column] = chip_at(channel.side, hop);
            if (hop == end || !route.has(hop, at_row, at_column)) {
                send_to(start, hop);
                start = hop + 1;
            }
        }
    }
#endif

    Link links_[std::max<uint32_t>(1, __builtin_popcount(sides) * planes)];
    volatile PACKET_HEADER_TYPE* header_;
    uint8_t last_noc_ = noc_index;
};

}  // namespace ttk
