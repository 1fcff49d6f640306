/* The control methods. */
#pragma once

#include "net/connection.h"

/* Takes one message from the peer, and sees that it gets its answer. Loop thread. */
void control_handle(struct connection *connection, cJSON *json);
