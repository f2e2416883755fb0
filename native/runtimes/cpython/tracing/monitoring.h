// Tracing from 3.12 on, as a tool of `sys.monitoring`. Each function is asked about when it first
// starts, and one that is not traced then runs as it would have.
#pragma once

void monitoring_install(void);
void monitoring_remove(void);
// For a new interpreter. Needs no GIL.
void monitoring_forget(void);
