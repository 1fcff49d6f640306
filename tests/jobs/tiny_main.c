/* The real daemon, with the tiny job kind as its only one. */
#include "daemon.h"
#include "tests/jobs/tiny.h"

int main(int argc, char **argv)
{
    static const struct job_kind *const kinds[] = {&tiny_job_kind, NULL};
    return daemon_main(argc, argv, kinds, NULL);
}
