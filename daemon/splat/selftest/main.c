/* gtrain-self-test: `gtraind --self-test` for a machine that lacks the daemon's libraries.
 * It takes the flags that ./dev gpu-check needs, spelled as gtraind spells them. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "splat/selftest/report.h"

enum { EXIT_USAGE = 2 };

static bool read_flags(int argc, char **argv, struct device_settings *settings, long *scale_percent)
{
    static const struct option flags[] = {{"self-test", no_argument, NULL, 't'},
                                          {"self-test-scale", required_argument, NULL, 's'},
                                          {"devices", required_argument, NULL, 'd'},
                                          {"allocator", required_argument, NULL, 'a'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        char *rest = "";
        if (flag == 's')
            *scale_percent = strtol(optarg, &rest, 10);
        else if (flag == 'd')
            settings->names = optarg;
        else if (flag == 'a' && strcmp(optarg, "direct") == 0)
            settings->allocator = ALLOCATOR_DIRECT;
        else if (flag != 't')
            return false;
        if (*rest)
            return false;
    }
    return optind == argc && *scale_percent >= 0 && *scale_percent <= 100;
}

int main(int argc, char **argv)
{
    struct device_settings settings = {0};
    long scale_percent = 100;
    struct error err;
    if (!read_flags(argc, argv, &settings, &scale_percent)) {
        fputs("Usage: gtrain-self-test [--devices LIST] [--allocator direct] [--self-test-scale "
              "PERCENT]\n",
              stderr);
        return EXIT_USAGE;
    }
    if (selftest_report(&settings, (int)scale_percent, &err))
        return EXIT_SUCCESS;
    fprintf(stderr, "gtrain-self-test: %s\n", err.text);
    return EXIT_FAILURE;
}
