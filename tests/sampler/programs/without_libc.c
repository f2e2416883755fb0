// Like Go without cgo, it names a loader but uses no library, and takes over the thread pointer.
#include <asm/prctl.h>
#include <sys/syscall.h>

static void call(long number, long first, long second) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
}

void start(void) {
    call(SYS_arch_prctl, ARCH_SET_FS, 0);
    for (long turn = 0; turn < 300000000; turn++) __asm__ volatile("");
    call(SYS_exit_group, 0, 0);
}
