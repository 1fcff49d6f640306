/* Numbers as people read them. The text is returned by value, to be used within one call:
 * printf("%s", format_bytes(n).text). An unknown value, NaN, becomes "-". */
#pragma once

struct formatted {
    char text[32];
};

struct formatted format_count(double count);      /* 950, 48.2k, 1.25M */
struct formatted format_bytes(double bytes);      /* 512 B, 1.5 MiB */
struct formatted format_duration(double seconds); /* 4.2s, 42s, 3m05s, 2h07m */
struct formatted format_rate(double per_second);  /* 0.25, 7.5, 120 */
