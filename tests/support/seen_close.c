/* libuv closes its descriptors by syscall(), which ThreadSanitizer does not see, so the next thread
 * to be given such a number seems to race with the loop. Programs built with it take this one. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6 };

long syscall(long number, ...)
{
    long with[MAX_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        with[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_close)
        return close((int)with[0]);
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}
