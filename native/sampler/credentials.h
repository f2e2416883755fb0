// Keeps the writer's capabilities equal to those of a thread that changes user or group.
//
// libc repeats such a change in every thread, and aborts if it works in one and fails in another.
// Capabilities belong to single threads, and a program that believes that it has one sets only its
// own.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Notes the caller's. Returns whether the thread `writer` has to call `credentials_adopt`.
// May run in a signal handler.
bool credentials_offer(pid_t writer);
void credentials_adopt(void);
