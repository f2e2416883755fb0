// The variables of a snapshot's Python frames. They are read while the thread stands still, and
// written once its walk has proved to be good.
#pragma once

#include "outside/scene.h"

// False if memory runs out.
bool frame_variables_open(Scene *scene);
// These two do nothing unless it was opened. The trace must be the latest.
void frame_variables_write(Scene *scene, const Task *task, const Trace *trace);
void frame_variables_close(Scene *scene);
