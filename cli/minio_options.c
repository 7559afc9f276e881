#include "minio_options.h"

const Option minio_options[] = {
	{.name = "tenant",
         .kind = OPTION_TEXT,
         .offset = offsetof(MinioSettings, tenant),
         .value = "NAME",
         .help = "The Tenant that this pod belongs to.",
         .required = true},
	{.name = "root",
         .kind = OPTION_TEXT,
         .offset = offsetof(MinioSettings, root),
         .value = "DIR",
         .help = "Outside a pod: find /tmp/minio, the service account and the pod's other paths below DIR."},
	{0},
};
