/* The control methods for viewers; see `struct handler`. */
#pragma once

#include "net/handlers.h"

MUST_CHECK bool work_view(struct call *call, struct error *err);
MUST_CHECK bool run_view(struct call *call, struct error *err);
MUST_CHECK bool run_cameras(struct call *call, struct error *err);
MUST_CHECK bool run_frame(struct call *call, struct error *err);
MUST_CHECK bool run_photo(struct call *call, struct error *err);
MUST_CHECK bool run_sibr(struct call *call, struct error *err);
MUST_CHECK bool run_sibr_file(struct call *call, struct error *err);
