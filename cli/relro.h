#pragma once

/* Makes the relocated constants read-only, as a dynamic loader would. A static program on musl has nobody
 * else to do it. */
void protect_relocated_data(void);
