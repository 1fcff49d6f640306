#include "daemon.h"
#include "splat/selftest/report.h"
#include "splat/splat.h"
#include "splat/view/model_kind.h"

int main(int argc, char **argv)
{
    static const struct job_kind *const kinds[] = {&splat_job_kind, &model_job_kind, NULL};
    return daemon_main(argc, argv, kinds, selftest_report);
}
