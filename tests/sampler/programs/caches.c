// Unit tests of the caches that stacks go through, run under the sanitizers.
#include "scenario.h"

#include <sys/mman.h>

#include "runtimes/cpython/foresight.h"
#include "runtimes/cpython/memo.h"

enum { PAGE = 4096, PAGES = 64, THREAD = 100 };
static Foresight foresight;
static Memory own;

static size_t random_below(size_t limit) {
    static uint64_t state;
    return scramble(++state) % limit;
}

static uint8_t *map_pages(void) {
    own = own_memory(0);
    return mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
}

static const uint8_t *take(const uint8_t *bytes, size_t size) {
    return foresight_take(&foresight, (uintptr_t)bytes, size);
}

SCENARIO(foresees_what_the_same_thread_wanted_lately) {
    uint8_t *pages = map_pages();
    foresight_begin(&foresight, &own, THREAD);
    CHECK(!take(pages, 8) && !take(pages + PAGE, 8));
    foresight_begin(&foresight, &own, THREAD + 1);
    CHECK(!take(pages, 8));
    foresight_begin(&foresight, &own, THREAD);
    CHECK(take(pages + PAGE, 8) && take(pages + 4, 4) && !take(pages + 4, 5));
    for (int walk = 0; walk < 100; walk++) {
        foresight_begin(&foresight, &own, THREAD);
        CHECK(take(pages, 8));
    }
    CHECK(!take(pages + PAGE, 8));
}

SCENARIO(foresees_the_rest_again_after_a_piece_is_unmapped) {
    uint8_t *pages = map_pages();
    for (int walk = 0; walk < 4; walk++) {
        if (walk == 1) CHECK(munmap(pages, PAGE) == 0);
        foresight_begin(&foresight, &own, THREAD);
        if (!walk) CHECK(!take(pages, 8));
        CHECK(!take(pages + PAGE, 8) == (walk < 2));
    }
    CHECK(!take(NULL, 8) && !foresight_take(&foresight, UINTPTR_MAX - 3, 8));
}

// Between walks the memory changes, and a different page is unreadable.
SCENARIO(copies_are_never_stale) {
    enum { BATCH = 64, LARGEST = 250, PLACES = 600, SPACING = (PAGES * PAGE - LARGEST) / PLACES };
    static uint8_t room[BATCH * LARGEST], zeros[LARGEST];
    uint8_t *pages = map_pages();
    size_t foreseen = 0, unreadable = 0;
    for (int walk = 0; walk < 300; walk++) {
        for (size_t at = 0; at < (size_t)PAGES * PAGE; at += 7)
            pages[at] = (uint8_t)(at / 7 + walk);
        uint8_t *hole = pages + (walk % 3 ? PAGES - 1 : random_below(PAGES)) * PAGE;
        CHECK(mprotect(hole, PAGE, PROT_NONE) == 0);
        foresight_begin(&foresight, &own, THREAD + (pid_t)random_below(2));
        for (size_t batches = random_below(8); batches; batches--) {
            struct iovec wanted[BATCH], pieces[BATCH];
            const uint8_t *copies[BATCH];
            for (size_t index = 0; index < BATCH; index++) {
                size_t place = random_below(1 + random_below(PLACES));
                pieces[index] = (struct iovec){pages + place * SPACING, 1 + place % LARGEST};
            }
            memcpy(wanted, pieces, sizeof pieces);
            foresight_gather(&foresight, &own, pieces, BATCH, room, copies);
            for (size_t index = 0; index < BATCH; index++) {
                const uint8_t *start = wanted[index].iov_base, *end = start + wanted[index].iov_len;
                bool is_readable = end <= hole || start >= hole + PAGE;
                CHECK(!memcmp(copies[index], is_readable ? start : zeros, wanted[index].iov_len));
                foreseen += (uintptr_t)copies[index] - (uintptr_t)room >= sizeof room;
                unreadable += !is_readable;
            }
        }
        CHECK(mprotect(hole, PAGE, PROT_READ | PROT_WRITE) == 0);
    }
    CHECK(foreseen > 10000 && unreadable > 100);
}

SCENARIO(two_keys_share_a_set) {
    static Memo memo;
    uint64_t first = 5, second = first + MEMO_SETS, third = second + MEMO_SETS;
    memo_put(&memo, first, 1);
    memo_put(&memo, second, 2);
    memo_put(&memo, second, 3);
    CHECK(memo_get(&memo, first) == 1 && memo_get(&memo, second) == 3 && !memo_get(&memo, third));
    memo_put(&memo, first, 4);
    CHECK(memo_get(&memo, first) == 4 && memo_get(&memo, second) == 3);
    memo_put(&memo, third, 5);
    CHECK(memo_get(&memo, first) == 4 && !memo_get(&memo, second) && memo_get(&memo, third) == 5);
}

SCENARIO(a_digest_tells_every_byte_by_its_place) {
    static uint8_t bytes[600];
    for (size_t size = 1; size <= sizeof bytes; size += 7) {
        Digest plain = digest_bytes((Digest){0}, bytes, size);
        CHECK(digest_bytes((Digest){.low = 1}, bytes, size).high != plain.high);
        uint64_t seen[sizeof bytes];
        for (size_t at = 0; at < size; at++) {
            bytes[at] = 1;
            seen[at] = digest_bytes((Digest){0}, bytes, size).high;
            bytes[at] = 0;
            CHECK(seen[at] != plain.high);
            for (size_t earlier = 0; earlier < at; earlier++) CHECK(seen[earlier] != seen[at]);
        }
    }
}
