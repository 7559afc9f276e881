#include "guard_options.h"
#include "minio_options.h"

static int run(void *settings, const Invocation *invocation, Error *err)
{
	((MinioSettings *)settings)->version = TENANTGUARD_VERSION;
	return minio_validate(settings, &invocation->log, err);
}

const Command validate_command = {
	.name = "validate",
	.alias = "v",
	.summary = "Be the init container of a MinIO tenant's pod",
	.description =
		"Writes /tmp/minio/config.env from the Tenant and its configuration Secret, exactly as the "
		"MinIO Operator's own image does, then checks the pod and logs what it finds. It fails only "
		"when it cannot make or write that file, never over a finding.",
	.examples = "# As the operator calls it\n"
		    "tenantguard validate --tenant store\n",
	.groups = {{minio_options, 0}, {guard_options, offsetof(MinioSettings, guard)}},
	.settings_size = sizeof(MinioSettings),
	.run = run,
	.failure_status = EXIT_FAILURE,
};
