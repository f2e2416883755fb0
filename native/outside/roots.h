// Opens files whose paths another process chooses. Links must not lead out of its root, and merely
// opening a device or a named pipe can have effects, so only regular files are opened.
#pragma once

// For reading, as if `root` were `/`. Negative if there is no such file.
int root_open_file(const char *root, const char *path);
// Likewise, but the name itself must not be a link.
int root_open_entry(const char *root, const char *folder, const char *name);

// Takes over a descriptor that was opened with O_PATH, or a negative one.
int reopen_regular_file(int handle);
