/* Makes the Nth allocation, or the Nth write, fsync or rename, fail. It sees our own calls, cJSON's
 * and SQLite's, on every thread. A program that links this never really waits for the disk. */
#pragma once

#include "base/common.h"

enum fault { FAULT_MEMORY, FAULT_DISK };

void faults_install(void); /* Before any use of cJSON or SQLite. */

/* Call number `n`, from 0, fails. If the fault `lasts`, so do all after it. */
void faults_arm(enum fault fault, long n, bool lasts);
bool faults_disarm(void); /* Returns whether a call has failed. */
