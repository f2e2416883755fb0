// An allocator that is linked into the program.
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

static char *next;

void *malloc(size_t size) {
    if (!next) next = mmap(NULL, 256 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    char *block = next;
    next += (size + 15) / 16 * 16;
    return block;
}

void free(void *block) {
    (void)block;
}

int main(void) {
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    for (int turn = 0; turn < 100; turn++) free(strdup(text));
}
