/* Preloaded into testcraft, this brings about one fault, which the product needs no hook for.
 *
 *   FAULT_UNDER  the folder whose changes count as steps
 *   FAULT_AT     the step at which it strikes, from 1; with 0, an error is there from the start
 *   FAULT_SIGN   a file that is made when it does
 *   FAULT        kill       dies before the step, or half-way through it if it is a write
 *                pause      waits until the sign is removed
 *                full       from then on, whatever needs room fails
 *                full-at-sign  the same, once somebody else has made the sign
 *                read-only  from then on, every change fails; so does `denied`, with another error
 *                hurry      no step counts, and no wait takes any time
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum change { FREE, TAKES_ROOM, WRITE };

static const char *fault = "", *under, *sign;
static long at, steps;
static pid_t own;

__attribute__((constructor)) static void start(void) {
    fault = getenv("FAULT");
    under = getenv("FAULT_UNDER");
    sign = getenv("FAULT_SIGN");
    at = atol(getenv("FAULT_AT"));
    own = getpid();
    unsetenv("LD_PRELOAD");
}

static int is(const char *name) { return strcmp(fault, name) == 0; }

static int is_watched(const char *path) { return under && getpid() == own && !strncmp(path, under, strlen(under)); }

static int is_failing(void) {
    errno = is("full") ? ENOSPC : is("read-only") ? EROFS : EACCES;
    return steps >= at && (is("full") || is("read-only") || is("denied"));
}

/* Counts the step, and says whether it fails. Writes in a row to one file are one step. */
static int fails(const char *path, enum change change) {
    static __thread char written[PATH_MAX];
    if (is("full-at-sign") && is_watched(path) && access(sign, F_OK) == 0) fault = "full";
    if (!is_watched(path) || (is("full") && change == FREE)) return 0;
    int goes_on = change == WRITE && strcmp(written, path) == 0;
    snprintf(written, sizeof written, "%s", change == WRITE ? path : "");
    if (!goes_on && __atomic_add_fetch(&steps, 1, __ATOMIC_SEQ_CST) == at) {
        close(creat(sign, 0600));
        if (is("kill") && change != WRITE) raise(SIGKILL);
        /* Bounded, so that a test which fails leaves no process behind. */
        for (int turn = 0; is("pause") && turn < 60000 && access(sign, F_OK) == 0; turn++) usleep(2000);
    }
    return is_failing();
}

static int fails_on(int file, enum change change) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && fails(path, change);
}

static int dies(void) { return is("kill") && steps >= at && getpid() == own; }

static ssize_t ended(ssize_t result) {
    if (dies()) raise(SIGKILL);
    return result;
}

ssize_t write(int file, const void *bytes, size_t length) {
    return fails_on(file, WRITE) ? -1 : ended(REAL(write)(file, bytes, length >> dies()));
}

ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset) {
    return fails_on(file, WRITE) ? -1 : ended(REAL(pwrite64)(file, bytes, length >> dies(), offset));
}

ssize_t copy_file_range(int from, off64_t *start, int to, off64_t *offset, size_t length, unsigned flags) {
    return fails_on(to, WRITE) ? -1 : ended(REAL(copy_file_range)(from, start, to, offset, dies() ? 1 : length, flags));
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    int changes = (flags & O_TRUNC) || ((flags & O_CREAT) && access(path, F_OK) != 0);
    int is_refused = (flags & O_ACCMODE) != O_RDONLY && !is("full") && is_watched(path) && is_failing();
    return (changes ? fails(path, TAKES_ROOM) : is_refused) ? -1 : REAL(open64)(path, flags, mode);
}

int mkdir(const char *path, mode_t mode) {
    return access(path, F_OK) != 0 && fails(path, TAKES_ROOM) ? -1 : REAL(mkdir)(path, mode);
}

int symlink(const char *target, const char *path) { return fails(path, TAKES_ROOM) ? -1 : REAL(symlink)(target, path); }
int rename(const char *from, const char *to) { return fails(to, FREE) ? -1 : REAL(rename)(from, to); }
int unlink(const char *path) { return fails(path, FREE) ? -1 : REAL(unlink)(path); }
int rmdir(const char *path) { return fails(path, FREE) ? -1 : REAL(rmdir)(path); }
int chmod(const char *path, mode_t mode) { return fails(path, FREE) ? -1 : REAL(chmod)(path, mode); }

int unlinkat(int folder, const char *path, int flags) {
    return (folder == AT_FDCWD ? fails(path, FREE) : fails_on(folder, FREE)) ? -1 : REAL(unlinkat)(folder, path, flags);
}

/* To a process that is killed, a sync makes no difference. Some disks only now say that they are full. */
int fsync(int file) { return is("full") && fails_on(file, WRITE) ? -1 : 0; }

int nanosleep(const struct timespec *time, struct timespec *left) { return is("hurry") ? 0 : REAL(nanosleep)(time, left); }
int usleep(useconds_t time) { return is("hurry") ? 0 : REAL(usleep)(time); }
