/* memcpy and memset on a team. With a NULL team, the caller does it all. */
#pragma once

#include "runtime/team.h"

void bulk_copy(struct team *team, void *to, const void *from, size_t bytes);
void bulk_zero(struct team *team, void *to, size_t bytes);
