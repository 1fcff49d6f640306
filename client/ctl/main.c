#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/catalogue.h"
#include "client/ctl/help.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/print.h"
#include "client/ctl/session.h"

/* Otherwise a socket could take descriptor 2, and progress would be printed into it. */
static void fill_closed_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static enum exit_code run(struct arguments *args, int argc, char **argv)
{
    struct error err;
    if (argc < 2) {
        help_print(stderr, args);
        return EXIT_USAGE;
    }
    if (!catalogue_parse_arguments(args, argc, argv, &err)) {
        print_line(stderr, "gtrainctl: %s", err.text);
        help_print_hint(stderr, args->command);
        return EXIT_USAGE;
    }
    if (args->given[FLAG_HELP])
        help_print(stdout, args);
    else if (args->given[FLAG_VERSION])
        puts(args->given[FLAG_JSON] ? "{\"version\":\"" GTRAIN_VERSION "\"}"
                                    : "gtrainctl " GTRAIN_VERSION);
    else
        return private_daemon_join_launch(args, &err) ? args->command->run(args)
                                                      : report_failure(&err);
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    fill_closed_standard_descriptors();
    signal(SIGXFSZ, SIG_IGN); /* Past `ulimit -f` a write then fails, and is reported. */
    struct arguments args = {0};
    enum exit_code code = run(&args, argc, argv);
    arguments_close(&args);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_line(stderr, "gtrainctl: cannot write to standard output: %s", strerror(errno));
        code = EXIT_FAILED;
    }
    interrupt_release();
    return code;
}
