#include "guard_options.h"
#include "minio_options.h"

static const Option options[] = {
	{.name = "config-name",
         .kind = OPTION_TEXT,
         .offset = offsetof(MinioSettings, config_name),
         .value = "SECRET",
         .help = "The Tenant's configuration Secret, until the Tenant names another.",
         .required = true},
	{.name = "listen-offset",
         .kind = OPTION_NUMBER,
         .offset = offsetof(MinioSettings, listen_offset),
         .value = "N",
         .help = "Outside a pod: add N to the ports 4222, 4224, 4444 and 9000."},
	{0},
};

static int run(void *settings, const Invocation *invocation, Error *err)
{
	((MinioSettings *)settings)->version = TENANTGUARD_VERSION;
	return minio_sidecar(settings, &invocation->log, err);
}

const Command sidecar_command = {
	.name = "sidecar",
	.alias = "s",
	.summary = "Be the sidecar of a MinIO tenant's pod",
	.description = "Does what the MinIO Operator's own sidecar does: keeps /tmp/minio/config.env "
		       "current, answers "
		       "/ready on port 4444 and serves the bucket DNS webhook. It also checks the Tenant's "
		       "certificates and configuration for as long as the pod lives, and logs what it finds.",
	.examples = "# As the operator calls it\n"
		    "tenantguard sidecar --tenant store --config-name store-env\n",
	.groups = {{minio_options, 0}, {options, 0}, {guard_options, offsetof(MinioSettings, guard)}},
	.settings_size = sizeof(MinioSettings),
	.run = run,
	.failure_status = EXIT_FAILURE,
};
