/* Preloaded into testcraft, this makes the kernel seem to lack what KERNEL_LACKS names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int lacks(const char *feature) {
    const char *named = getenv("KERNEL_LACKS");
    return named && strstr(named, feature);
}

static long (*real_syscall)(long, ...);
static int (*real_unshare)(int);

/* Looked up at once, since these are also called between fork and exec. */
__attribute__((constructor)) static void find_real_functions(void) {
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    real_unshare = dlsym(RTLD_NEXT, "unshare");
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    int asks_for_landlock = number == SYS_landlock_create_ruleset;
    if ((asks_for_landlock && lacks("landlock")) || (number == SYS_seccomp && lacks("seccomp"))) {
        errno = ENOSYS;
        return -1;
    }
    long result = real_syscall(number, a, b, c, d, e, f);
    /* With these arguments it gives the version, and the first has no rule for a move. */
    return asks_for_landlock && !a && (int)c == 1 && result > 1 && lacks("moves") ? 1 : result;
}

int unshare(int flags) {
    if (!lacks("namespaces")) return real_unshare(flags);
    errno = EPERM;
    return -1;
}
