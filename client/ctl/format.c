#include "client/ctl/format.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/common.h"

static bool is_showable(double value) { return value >= 0 && value < 1e15; }

PRINTF_LIKE(1) static struct formatted formatted(const char *format, ...)
{
    struct formatted result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct formatted format_count(double count)
{
    if (!is_showable(count))
        return formatted("-");
    if (count < 999.5)
        return formatted("%.0f", count);
    return count < 999950 ? formatted("%.1fk", count / 1e3) : formatted("%.2fM", count / 1e6);
}

struct formatted format_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    if (!is_showable(bytes))
        return formatted("-");
    size_t unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return formatted("%.*f %s", unit > 0, bytes, units[unit]);
}

struct formatted format_duration(double seconds)
{
    if (!is_showable(seconds))
        return formatted("-");
    if (seconds < 9.95)
        return formatted("%.1fs", seconds);
    long long whole = llround(seconds);
    if (whole < 60)
        return formatted("%llds", whole);
    if (whole < 3600)
        return formatted("%lldm%02llds", whole / 60, whole % 60);
    return formatted("%lldh%02lldm", whole / 3600, whole / 60 % 60);
}

struct formatted format_rate(double per_second)
{
    if (!is_showable(per_second))
        return formatted("-");
    return formatted("%.*f", per_second < 0.995 ? 2 : per_second < 99.95 ? 1 : 0, per_second);
}
