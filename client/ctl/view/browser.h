/* Opens a link that is a secret. Any user can read a browser's command line, so that gets only the
 * address of a local port, which sends this user on to the link. A private file would do as well,
 * but browsers in a snap, or on the Windows side of WSL, cannot read one. */
#pragma once

/* `url` has no line break. It returns at once, and says nothing of a failure. Call it
 * while the process has one thread. */
void browser_open(const char *url);
