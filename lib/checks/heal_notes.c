#include "tenantguard/heal.h"

const char *const remedy_names[] = {"evict", "delete-stuck", "sync-image", "reissue", "add-status", NULL};
