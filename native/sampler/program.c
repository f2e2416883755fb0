#include "sampler/platform.h"
#if HAS_SAMPLER

#include "sampler/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "sampler/kernel.h"
#include "unwind/elf_image.h"

// As much as the kernel reads of a script.
typedef union {
    ElfHeader elf;
    char text[256];
} FileStart;

// The loader then ignores LD_PRELOAD.
static bool gains_privileges(int fd) {
    struct stat file;
    if (fstat(fd, &file) != 0) return false;
    return (file.st_mode & S_ISUID ? file.st_uid : geteuid()) != getuid() ||
           (file.st_mode & S_ISGID ? file.st_gid : getegid()) != getgid() ||
           (getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

// An interpreter is no proof: Go can name one and yet use no library. The loader needs no library
// either, but it has a soname.
static bool is_dynamic(const Memory *file, const ElfSegment *dynamic) {
    ElfDynamic entry;
    for (size_t at = 0; at < dynamic->p_filesz; at += sizeof entry) {
        if (!memory_read(file, dynamic->p_offset + at, &entry, sizeof entry) || !entry.d_tag) break;
        if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME) return true;
    }
    return false;
}

static ProgramKind judge_elf(int fd, const ElfHeader *header) {
    if (!elf_is_native(header)) return PROGRAM_OTHER_CPU;
    if (gains_privileges(fd)) return PROGRAM_PRIVILEGED;
    Memory file = file_memory(fd);
    ProgramKind kind = PROGRAM_STATIC;
    ElfSegment segment;
    for (size_t index = 0; index < header->e_phnum; index++) {
        if (!memory_read(&file, header->e_phoff + index * sizeof segment, &segment, sizeof segment))
            break;
        if (segment.p_type == PT_DYNAMIC && is_dynamic(&file, &segment)) kind = PROGRAM_LOADABLE;
        if (segment.p_type != PT_INTERP) continue;
        char loader[128] = "";
        memory_read(&file, segment.p_offset, loader, sizeof loader - 1);
        if (strstr(loader, "ld-musl")) return PROGRAM_OTHER_LIBC;
    }
    return kind;
}

static ProgramKind judge_path(int folder, const char *path) {
    enum { MOST_INTERPRETERS = 4 };
    FileStart start;
    for (int depth = 0; depth <= MOST_INTERPRETERS; depth++, folder = AT_FDCWD) {
        long flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
        int fd = *path ? (int)syscall(SYS_openat, (long)folder, path, flags) : folder;
        if (fd < 0) return errno == ENOENT ? PROGRAM_MISSING : PROGRAM_LOADABLE;
        memset(&start, 0, sizeof start);
        read_at(fd, &start, sizeof start - 1, 0);
        ProgramKind kind = elf_has_magic(&start.elf) ? judge_elf(fd, &start.elf) : PROGRAM_LOADABLE;
        if (fd != folder) syscall(SYS_close, (long)fd);
        if (strncmp(start.text, "#!", 2) != 0) return kind;
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        path = interpreter;
    }
    return PROGRAM_LOADABLE;
}

static bool is_executable_file(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static ProgramKind judge_searched(const char *name) {
    const char *folders = getenv("PATH");
    char path[512];
    size_t name_size = strlen(name) + 1;
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        size_t length = strcspn(folders, ":");
        if (length + 1 + name_size > sizeof path) return PROGRAM_LOADABLE;
        memcpy(path, folders, length);
        path[length] = '/';
        memcpy(path + (length ? length + 1 : 0), name, name_size);
        if (is_executable_file(path)) return judge_path(AT_FDCWD, path);
        folders += length;
        if (!*folders) return PROGRAM_MISSING;
    }
}

ProgramKind program_judge(const Program *program) {
    if (program->is_searched && !strchr(program->path, '/')) return judge_searched(program->path);
    return judge_path(program->folder, program->path);
}

#endif
